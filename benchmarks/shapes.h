// The shapes that the networks' kernels are given, taken from a forward pass of the networks.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/model.h"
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
  Named<ConvShape> convolutions = {};
  Named<PoolShape> pools = {};
  Named<LrnShape> normalizations = {};
  Named<Dense> dense = {};
};

// Computes nothing, and lists the operations that it is given.
class ListingBackend final : public Backend {
 public:
  explicit ListingBackend(std::vector<Operation>& list) : list_(list) {}

  std::string kind() const override { return "listing"; }
  std::string description() const override { return "no device"; }
  std::size_t available_bytes() const override { return SIZE_MAX; }
  void* allocate(std::size_t) override { return &list_; }
  void release(void*) override {}
  void copy(void*, const void*, std::size_t) override {}
  void synchronize() override {}
  void dispatch(const AnyOperation&) override {}
  void run(const Operation& operation) override { list_.push_back(operation); }
  Work capture(const Work& work) override { return work; }
  double time(const Work&) override { return 0; }

 private:
  std::vector<Operation>& list_;
};

inline BenchmarkModel shapes_of(const Network& network, int batch, int k) {
  std::vector<Operation> operations;
  Device device(std::make_unique<ListingBackend>(operations));
  Tape tape(device, Tape::Mode::inference);
  Pass pass{tape};
  Model(device, network).forward(pass, Tensor(device, network.image().with_batch(batch)));

  BenchmarkModel model{network.name(), batch, k};
  std::vector<Layer> weighted = network.layers();
  std::erase_if(weighted, [](const Layer& layer) { return layer.weight.n == 0; });
  auto layer = weighted.begin();
  const auto after_layer = [&](const char* kind) {
    return kind + std::to_string(layer - weighted.begin());
  };
  for (const Operation& operation : operations) {
    if (const auto* op = std::get_if<ConvForward>(&operation))
      model.convolutions.emplace_back(layer++->name, op->shape);
    if (const auto* op = std::get_if<Matmul>(&operation))
      model.dense.push_back({layer++->name, {op->depth, op->columns}});
    if (const auto* op = std::get_if<PoolForward>(&operation))
      model.pools.emplace_back(after_layer("pool"), op->shape);
    if (const auto* op = std::get_if<LrnForward>(&operation))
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
