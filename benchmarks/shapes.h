// The shapes that the networks' kernels are given, taken from a forward pass of the networks.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/network/model.h"
#include "engine/tuning/tuner.h"
#include "models/networks.h"

namespace parsimony {

struct BenchmarkModel {
  template <class T>
  using Named = std::vector<std::pair<std::string, T>>;
  struct Dense {
    int inputs, units;
  };

  std::string name;
  int batch, k;
  Shape image;
  Index parameters;
  Named<ConvShape> convolutions = {};
  Named<PoolShape> pools = {};
  Named<LrnShape> normalizations = {};
  Named<Dense> dense = {};
};

inline BenchmarkModel shapes_of(const Network& network, int batch, int k) {
  const std::vector<AnyOperation> operations = operations_of([&](Device& device) {
    Tape tape(device, Tape::Mode::inference);
    Pass pass{tape};
    Model(device, network).forward(pass, Tensor(device, network.image().with_batch(batch)));
  });
  BenchmarkModel model{network.name(), batch, k, network.image(), network.parameter_count()};
  std::vector<Layer> weighted = network.layers();
  std::erase_if(weighted, [](const Layer& layer) { return layer.weight.n == 0; });
  auto layer = weighted.begin();
  const auto after_layer = [&](const char* kind) {
    return kind + std::to_string(layer - weighted.begin());
  };
  for (const AnyOperation& operation : operations) {
    if (const auto* op = operation.as<ConvForward>())
      model.convolutions.emplace_back(layer++->name, op->shape);
    if (const auto* op = operation.as<Matmul>())
      model.dense.push_back({layer++->name, {op->depth, op->columns}});
    if (const auto* op = operation.as<PoolForward>())
      model.pools.emplace_back(after_layer("pool"), op->shape);
    if (const auto* op = operation.as<LrnForward>())
      model.normalizations.emplace_back(after_layer("lrn"), op->shape);
  }
  return model;
}

// A ResNet repeats its shapes, and only the first of each is kept.
inline std::vector<BenchmarkModel> resnet_models() {
  std::vector models{shapes_of(resnet20({1, 32, 32, 3}, 10), 128, 100),
                     shapes_of(resnet18({1, 224, 224, 3}, 10), 32, 100),
                     shapes_of(resnet50({1, 224, 224, 3}, 10), 32, 100)};
  for (BenchmarkModel& model : models) {
    std::set<std::array<int, 5>> seen;
    std::erase_if(model.convolutions, [&](const auto& named) {
      const ConvShape& s = named.second;
      return !seen.insert({s.height, s.channels, s.filters, s.kernel, s.stride}).second;
    });
  }
  return models;
}

// At the paper's batch sizes and K.
inline std::vector<BenchmarkModel> benchmark_models() {
  return {shapes_of(cifarnet({1, 32, 32, 3}, 10), 100, 100),
          shapes_of(alexnet({1, 227, 227, 3}, 200), 256, 200)};
}

}  // namespace parsimony
