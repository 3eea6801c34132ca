// The layers of the paper's networks, at the paper's batch sizes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "kernels/operations.h"

namespace parsimony {

struct PaperModel {
  template <class T>
  using Named = std::vector<std::pair<std::string, T>>;
  struct Dense {
    int inputs, units;
  };

  std::string name;
  int batch, k;
  Named<ConvShape> convolutions;
  Named<PoolShape> pools;
  Named<Dense> dense;
};

inline std::vector<PaperModel> paper_models() {
  constexpr Pooling max = Pooling::max, average = Pooling::average;
  return {{"cifarnet",
           100,
           100,
           {{"conv1", {100, 32, 32, 3, 32, 5, 1, 2}},
            {"conv2", {100, 16, 16, 32, 32, 5, 1, 2}},
            {"conv3", {100, 8, 8, 32, 64, 5, 1, 2}}},
           {{"pool1", {100, 32, 32, 32, max, 3, 2, true}},
            {"pool2", {100, 16, 16, 32, average, 3, 2, true}},
            {"pool3", {100, 8, 8, 64, average, 3, 2, true}}},
           {{"fc1", {1024, 64}}, {"fc2", {64, 10}}}},
          {"alexnet",
           256,
           200,
           {{"conv1", {256, 227, 227, 3, 96, 11, 4}},
            {"conv2", {256, 27, 27, 96, 256, 5, 1, 2, 2}},
            {"conv3", {256, 13, 13, 256, 384, 3, 1, 1}},
            {"conv4", {256, 13, 13, 384, 384, 3, 1, 1, 2}},
            {"conv5", {256, 13, 13, 384, 256, 3, 1, 1, 2}}},
           {{"pool1", {256, 55, 55, 96, max, 3, 2}},
            {"pool2", {256, 27, 27, 256, max, 3, 2}},
            {"pool5", {256, 13, 13, 256, max, 3, 2, true}}},
           {{"fc6", {9216, 4096}}, {"fc7", {4096, 4096}}, {"fc8", {4096, 200}}}}};
}

}  // namespace parsimony
