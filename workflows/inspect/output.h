// A job's output file, which never takes the place of something that it did not make.
#pragma once

#include "datasets/dataset.h"
#include "engine/files/atomic_file.h"
#include "workflows/inspect/open_run.h"

namespace parsimony {

// What a job reads, beside the files that its run names.
struct Inputs {
  std::string run = {};
  SavedRun::Moved images = {};
  std::string heading = {};  // how a table of the job's own starts, since no other is replaced
};

// Before the work, so that a bad path is found at once. `suffixes` are like "png|svg".
void check_output(const Inputs& inputs, const std::filesystem::path& path,
                  const std::string& suffixes);
AtomicFile open_output(const Inputs& inputs, const std::filesystem::path& path,
                       const std::string& suffixes);

// People correct predictions where they stand, so an earlier table is kept under another name.
void write_predictions(const std::filesystem::path& path, const std::string& table);

// A figure may replace an earlier picture, unless that is one of these.
void refuse_to_replace(const std::filesystem::path& path, const std::vector<ImageFile>& inputs);

}  // namespace parsimony
