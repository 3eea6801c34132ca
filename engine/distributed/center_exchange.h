// UpdateCenters over the rows of all the processes, so that every process keeps the same centres.
#pragma once

#include "engine/distributed/communicator.h"

namespace parsimony {

class CenterExchange {
 public:
  // `image_rows` are the rows of one image, and `batch` counts all the processes' images.
  CenterExchange(Device& device, Communicator& world, Rows image_rows, int batch, int k);

  // `local` has this process's rows and labels. The centres, counts and hits become all the
  // processes'.
  void run(const UpdateCenters& local);

 private:
  void exchange_rows(UpdateCenters update, const std::vector<int>& labels);
  void exchange_means(const UpdateCenters& update, std::vector<int> labels,
                      const std::vector<int>& used, std::span<const double> totals);

  Device& device_;
  Communicator& world_;
  Rows image_rows_;
  int batch_;
  Buffer<float> message_, shares_;
  Buffer<int> assignments_, unused_counts_;
  Buffer<Index> unused_hits_;
};

}  // namespace parsimony
