// A file's rows for k-means. This process's share stays on the device if there is room, and is
// otherwise read again in every pass.
#pragma once

#include "datasets/files/row_file.h"
#include "engine/clustering/row_source.h"

namespace parsimony {

class FileRows {
 public:
  struct Plan {
    int block;  // rows
    bool resident;
    int threads;
  };

  // It reads the whole share once, and throws at a row that is not finite.
  FileRows(Device& device, const RowFile& file, Plan plan, Communicator& world);

  RowSource source();
  // Of all the rows' values, however many processes share them.
  const std::string& fingerprint() const { return fingerprint_; }

 private:
  const float* on_host(int first, int count);
  const float* on_device(int first, int count);
  // Calls body(the first of some rows, counted from 0, and how many they are) on all the threads.
  void in_pieces(int count, const std::function<void(int, int)>& body) const;
  std::uint64_t check_and_hash(int first, int count, const float* x) const;

  Device& device_;
  const RowFile& file_;
  Plan plan_;
  Communicator& world_;
  Buffer<float> held_;  // the whole share, or a GPU's copy of a block
  std::shared_ptr<const float> mapped_;
  std::vector<float> converted_;
  std::string fingerprint_;
};

}  // namespace parsimony
