// UpdateCenters over the rows of a whole team, so that every process keeps the same centres.
#pragma once

#include "engine/team.h"

namespace parsimony {

class TeamUpdate {
 public:
  // `image_rows` are the rows of one image, and `batch` counts the whole team's images.
  TeamUpdate(Device& device, Team& team, Rows image_rows, int batch, int k);

  // `local` has this process's rows and labels. The centres, counts and hits become the team's.
  void run(const UpdateCenters& local);

 private:
  void exchange_rows(UpdateCenters update, const std::vector<int>& labels);
  void exchange_means(const UpdateCenters& update, std::vector<int> labels,
                      const std::vector<int>& used, std::span<const double> totals);

  Device& device_;
  Team& team_;
  Rows image_rows_;
  int batch_;
  Buffer<float> message_, shares_;
  Buffer<int> labels_, unused_counts_;
  Buffer<Index> unused_hits_;
};

}  // namespace parsimony
