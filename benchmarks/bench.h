// Checks work, times it, and reports it beside what this machine can do.
#pragma once

#include <memory>
#include <set>

#include "engine/tuning/plan.h"
#include "tests/cases/operands.h"
#include "workflows/settings/settings.h"

namespace parsimony::bench {

// The arithmetic of the direct algorithm, and the least memory traffic.
struct Cost {
  double flops, bytes;
};

template <class T = float>
double bytes_of(Index values) {
  return static_cast<double>(values) * sizeof(T);
}

// Measured on the device, per second.
struct Roofline {
  double flops, bytes;

  static Roofline measure(Device& device, int threads);
  double least_seconds(const Cost& cost) const {
    return std::max(cost.flops / flops, cost.bytes / bytes);
  }
};

// Another way than Device::run to do an operation.
struct Implementation {
  std::string name;
  std::function<Backend::Work(const AnyOperation&)> prepare;
};

// What competes with an operation's candidates, without being one. Empty on the CPU.
std::vector<Implementation> peers_for(Device& device, const AnyOperation& kind);

class Bench {
 public:
  // Work that has passed its check. The closure owns what it needs.
  struct Prepared {
    Backend::Work work;
    Index launches;
    std::string label;
    double bytes = 0;  // beside those of its Cost
  };

  Bench(Device& device, DeviceSettings settings, bool only_checks)
      : only_checks_(only_checks),
        device_(device),
        settings_(std::move(settings)),
        roofline_(Roofline::measure(device, settings_.threads)) {}

  Device& device() const { return device_; }
  bool on_gpu() const { return device_.backend().kind() == "cuda"; }
  Precision precision() const { return device_.backend().precision(); }
  bool in_bf16() const { return precision() == Precision::bf16; }
  double tolerance() const { return in_bf16() ? Bf16::spacing : tolerance_of(precision()); }
  const Roofline& roofline() const { return roofline_; }
  bool only_checks() const { return only_checks_; }
  bool failed() const { return failed_; }
  // The names of those that have a case.
  const std::set<std::string>& operations() const { return operations_; }

  // As --tune says, and adds to plan().
  void tune(std::span<const AnyOperation> operations);
  const KernelPlan& plan() const { return plan_; }

  // prepare() runs only if the case is selected, and throws if its result is wrong.
  void add(const std::string& name, Cost cost, const std::function<Prepared()>& prepare);

  // Adds make(batch) as the engine would run it, then by each candidate, and then by its peers.
  // `kind` is the same operation without arrays. Only one with candidates needs its shape.
  template <class Op>
  void add_operation(const std::string& name, const Op& kind, Cost cost, int batch,
                     const std::function<Case(int batch)>& make) {
    add_ways(name, AnyOperation::of(kind), cost, batch, make);
  }

 private:
  // An operation's right result, which all the ways to run it are held to.
  struct Expected {
    std::string name;
    Device oracle;
    Operands operands;

    Expected(std::string name, std::unique_ptr<Backend> backend, const Device& like)
        : name(std::move(name)), oracle(std::move(backend)), operands(oracle, like) {}
  };

  void add_ways(const std::string& name, const AnyOperation& kind, Cost cost, int batch,
                const std::function<Case(int)>& make);
  std::vector<Implementation> candidates_for(const AnyOperation& kind);
  std::string fastest_of(const std::string& family, const AnyOperation& operation);
  Prepared prepare_operation(const std::string& name, const Implementation& implementation,
                             Cost cost, int batch, const std::function<Case(int)>& make);
  double seconds_of(const Backend::Work& work, bool cold);

  bool only_checks_;
  Device& device_;
  DeviceSettings settings_;
  Roofline roofline_;
  std::set<std::string> operations_;
  KernelPlan plan_;
  bool failed_ = false;
  std::string prepared_name_;
  Prepared prepared_;
  std::unique_ptr<Expected> expected_;
  Buffer<float> larger_than_l2_;
};

void add_layer_cases(Bench& bench);
// Batch normalisation, the optimisers, and the other operations that have no products.
void add_stream_cases(Bench& bench);
void add_transformer_cases(Bench& bench);
// `sizes` are the rows, their length, K, and perhaps the interleave.
void add_custom_clustering(Bench& bench, const std::vector<int>& sizes);
// `data` is a data set's folder, or empty for the embedded sample.
void add_step_cases(Bench& bench, const std::string& data);

}  // namespace parsimony::bench
