// The one place that knows of earlier releases. It lets their runs open as today's.
#pragma once

#include "engine/files/safetensors.h"
#include "workflows/data/data.h"

namespace parsimony {

struct RunFolder;
struct RunRecord;

// A run's config, after the values that its missing settings had before they could be set.
Assignments with_missing_settings(const Assignments& stored);

struct Migration {
  bool other_decoders = false;  // its checksums are of pixels that today's decoders may not give
  bool plain_folders = false;   // its classes and splits are the folders as they stand

  static Migration of(const TensorFile& checkpoint);
  void store(TensorFile& checkpoint) const;
};

// Reads the run's data with its own classes and splits, and gives `record` the checksums that
// today's decoders get from it. Whether the data is the run's is then checked as for any other run.
Data read_and_migrate(RunRecord& record, const RunFolder& folder, const Settings& settings,
                      const Device& device, const std::function<Data(FindLayout)>& read);

}  // namespace parsimony
