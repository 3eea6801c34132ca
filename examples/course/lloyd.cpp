// Chapter 3 of docs/course: Lloyd's algorithm by hand, and then the engine's.
//
// usage: lloyd [FILE]      FILE gets the centres of every round, for draw.py.
#include <fmt/ranges.h>

#include <fstream>

#include "datasets/dataset.h"
#include "engine/clustering/kmeans.h"

using namespace parsimony;

double squared_distance(std::span<const float> row, std::span<const float> center) {
  double sum = 0;
  for (std::size_t c = 0; c < row.size(); ++c) {
    const double difference = double{row[c]} - center[c];
    sum += difference * difference;
  }
  return sum;
}

struct Nearest {
  Labels labels;
  double inertia = 0;
  int measured = 0;  // distances
};

Nearest assign_rows(const Points& rows, const Points& centers) {
  Nearest nearest{.labels = Labels(rows.count())};
  for (int i = 0; i < rows.count(); ++i) {
    double best = INFINITY;
    for (int k = 0; k < centers.count(); ++k) {
      const double distance = squared_distance(rows[i], centers[k]);
      ++nearest.measured;
      if (distance < best) best = distance, nearest.labels[i] = k;
    }
    nearest.inertia += best;
  }
  return nearest;
}

void move_to_means(const Points& rows, const Labels& labels, Points& centers) {
  Points sums = Points::zeros(centers.count(), centers.dim);
  for (int i = 0; i < rows.count(); ++i) sums.add_to(labels[i], rows[i]);
  for (int k = 0; k < centers.count(); ++k) {
    const auto members = static_cast<float>(std::ranges::count(labels, k));
    for (int c = 0; members > 0 && c < centers.dim; ++c) centers[k][c] = sums[k][c] / members;
  }
}

int main(int argc, char** argv) {
  std::ofstream file;
  if (argc > 1) file.open(argv[1]);
  const Images images = embedded_dataset().test;
  const Points rows{.dim = 28 * 28, .values = {images.pixels.begin(), images.pixels.end()}};
  const Points start = rows.select(std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9});

  Points centers = start;
  Nearest nearest = assign_rows(rows, centers);
  int round = 0;
  for (Labels before; nearest.labels != before; ++round) {
    file << fmt::format("{} {}\n", nearest.inertia, fmt::join(centers.values, " "));
    if (round < 4) fmt::print("round {}: inertia {:.0f} million\n", round, nearest.inertia / 1e6);
    before = nearest.labels;
    move_to_means(rows, nearest.labels, centers);
    nearest = assign_rows(rows, centers);
  }
  file << fmt::format("{} {}\n", nearest.inertia, fmt::join(centers.values, " "));
  fmt::print("round {}: inertia {:.0f} million, and no label changed\n", round,
             nearest.inertia / 1e6);
  fmt::print("that round measured {} distances\n", nearest.measured);

  Device device(DeviceChoice::cpu);
  const KMeans engine = kmeans(device, rows, {.k = start.count(), .start = start.values});
  fmt::print("the engine took {} rounds, and its labels are {}\n", engine.iterations,
             engine.labels == nearest.labels ? "the same" : "DIFFERENT");
  return 0;
}
