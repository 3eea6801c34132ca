#include "engine/distributed/center_exchange.h"

#include <algorithm>

namespace parsimony {

// Summing a cluster's mean sends it round the ring twice. Gathering a row sends it once.
static bool rows_are_smaller(Index rows, Index clusters) { return rows < 2 * clusters; }

CenterExchange::CenterExchange(Device& device, Communicator& world, Rows image_rows, int batch,
                               int k)
    : device_(device),
      world_(world),
      image_rows_(image_rows),
      batch_(batch),
      shares_(device, k),
      unused_counts_(device, k),
      unused_hits_(Buffer<Index>::zeros(device, k)) {
  const Index rows = Index{batch} * image_rows.count;
  message_ = Buffer<float>::zeros(device, (rows_are_smaller(rows, k) ? rows : k) * image_rows.dim);
  assignments_ = Buffer<int>(device, rows);
}

void CenterExchange::run(const UpdateCenters& local) {
  const std::vector<int> labels = device_.download(local.labels, local.rows.count);
  std::vector<double> totals(local.k);
  for (const int label : labels) ++totals[label];
  world_.sum(totals);
  std::vector<int> used;
  for (int k = 0; k < local.k; ++k) {
    if (totals[k] > 0) used.push_back(k);
  }
  if (rows_are_smaller(assignments_.size(), std::ssize(used))) return exchange_rows(local, labels);
  exchange_means(local, labels, used, totals);

  std::vector<Index> hits = device_.download(local.hits, local.k);
  for (const int k : used) hits[k] += static_cast<Index>(totals[k]);
  device_.upload<Index>(hits, local.hits);
  device_.upload<int>(std::vector<int>(totals.begin(), totals.end()), local.counts);
}

void CenterExchange::exchange_rows(UpdateCenters update, const std::vector<int>& labels) {
  const Index first = world_.share(batch_).first;
  std::vector<double> all_labels(assignments_.size());
  std::ranges::copy(labels, all_labels.begin() + first * image_rows_.count);
  world_.sum(all_labels);
  assignments_.upload(std::vector<int>(all_labels.begin(), all_labels.end()));

  device_.run(Scale{.count = update.rows.size(),
                    .x = update.x,
                    .y = message_.data() + first * image_rows_.size()});
  for (int rank = 0; rank < world_.size(); ++rank) {
    const Communicator::Share share = world_.share(batch_, rank);
    world_.broadcast(device_, message_.data() + share.first * image_rows_.size(),
                     share.count * image_rows_.size(), rank);
  }
  update.rows.count = static_cast<int>(assignments_.size());
  update.x = message_.data();
  update.labels = assignments_.data();
  device_.run(update);
}

// The message has one row per cluster in use: its local mean times this process's share of its
// members. Summed, these are all the processes' means, and each then moves its centre as a cluster
// of one.
void CenterExchange::exchange_means(const UpdateCenters& update, std::vector<int> labels,
                                    const std::vector<int>& used, std::span<const double> totals) {
  const int count = static_cast<int>(used.size()), dim = update.rows.dim;
  std::vector<int> place(update.k), members(count);
  for (int i = 0; i < count; ++i) place[used[i]] = i;
  for (int& label : labels) {
    label = place[label];
    ++members[label];
  }
  std::vector<float> shares(count);
  for (int i = 0; i < count; ++i) shares[i] = static_cast<float>(members[i] / totals[used[i]]);
  assignments_.upload(labels);
  shares_.upload(shares);

  float* const means = message_.data();
  device_.run(UpdateCenters{update.rows,
                            count,
                            update.x,
                            assignments_.data(),
                            {.alpha = 1},
                            means,
                            unused_counts_.data(),
                            unused_hits_.data()});
  device_.run(
      ScaleRows{.rows = count, .columns = dim, .factors = shares_.data(), .x = means, .y = means});
  world_.sum(device_, means, Index{count} * dim);
  assignments_.upload(used);
  device_.run(UpdateCenters{{count, dim},
                            update.k,
                            means,
                            assignments_.data(),
                            update.smoothing,
                            update.centers,
                            unused_counts_.data(),
                            unused_hits_.data()});
}

}  // namespace parsimony
