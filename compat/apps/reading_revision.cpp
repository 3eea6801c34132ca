#include "apps/runs/run_record.h"

namespace parsimony {

int reading_revision(const TensorFile& checkpoint) {
  const auto& metadata = checkpoint.metadata;
  if (!metadata.contains("data_identity") || metadata.contains("read_as_version_1")) return 1;
  if (!metadata.contains("reading_revision")) return 2;
  if (metadata.at("reading_revision") != "3")
    throw Error("{}: reads its files as a later release does", checkpoint.source);
  return 3;
}

void store_reading_revision(int revision, TensorFile& checkpoint) {
  if (revision == 1) checkpoint.metadata["read_as_version_1"] = "true";
  if (revision > 2) checkpoint.metadata["reading_revision"] = std::to_string(revision);
}

}  // namespace parsimony
