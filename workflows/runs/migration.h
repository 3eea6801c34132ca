// The one place that knows of earlier releases. It lets their runs open as today's.
#pragma once

#include "engine/files/safetensors.h"
#include "workflows/data/data.h"
#include "workflows/runs/learning.h"

namespace parsimony {

struct RunFolder;
struct RunRecord;

// A run's config, after the values that its missing settings had before they could be set.
Assignments with_missing_settings(const Assignments& stored);

struct Migration {
  bool other_decoders = false;  // its checksums are of pixels that today's decoders may not give
  bool is_unrecorded =
      false;  // it stores neither its splits nor what it learnt from, and ignored colour profiles
  bool verbatim =
      false;  // it took recycle bins and "NaN" for classes, and skipped HEIC files and panoramas
  bool plain_folders = false;  // its classes and splits are the folders as they stand

  static Migration of(const TensorFile& checkpoint);
  void store(TensorFile& checkpoint) const;
};

// Reads the run's data with its own classes and splits. It gives `record` the checksums that
// today's decoders get from it, and what its ancestors learnt from. Whether the data is the run's
// is then checked as for any other run.
Data read_and_migrate(RunRecord& record, const RunFolder& folder, const Settings& settings,
                      const Device& device, DataCache* cache = nullptr);

// What the run that wrote these weights learnt from, if a run did. One that has no record of that
// is asked for its data again, which may have moved to `elsewhere`.
Learning learning_of(const std::filesystem::path& weights, const Device& device,
                     const DataSettings& elsewhere);

}  // namespace parsimony
