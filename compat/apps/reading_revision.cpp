#include "apps/runs/run_record.h"

namespace parsimony {

int reading_revision(const TensorFile& checkpoint) {
  const auto& metadata = checkpoint.metadata;
  return !metadata.contains("data_identity") || metadata.contains("read_as_version_1") ? 1 : 2;
}

void store_reading_revision(int revision, TensorFile& checkpoint) {
  if (revision == 1) checkpoint.metadata["read_as_version_1"] = "true";
}

}  // namespace parsimony
