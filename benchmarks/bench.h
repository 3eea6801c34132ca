// Checks work, times it, and reports it beside what this machine can do.
#pragma once

#include <memory>

#include "tests/cases/operands.h"

namespace parsimony::bench {

// The arithmetic of the direct algorithm, and the least memory traffic.
struct Cost {
  double flops, bytes;
};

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
  std::function<void(const Operation&)> run;
};

// What competes with the shipped kernel for an operation of this kind. Empty on the CPU.
std::vector<Implementation> peers_for(Device& device, const Operation& kind);

class Bench {
 public:
  // Work that has passed its check. The closure owns what it needs.
  struct Prepared {
    Backend::Work work;
    Index launches;
    std::string label;
  };

  Bench(Device& device, const BackendOptions& options)
      : device_(device), options_(options), roofline_(Roofline::measure(device, options.threads)) {}

  Device& device() const { return device_; }
  bool on_gpu() const { return device_.backend().kind() == "cuda"; }
  double tolerance() const { return tolerance_of(on_gpu() ? options_.precision : Precision::fp32); }
  const Roofline& roofline() const { return roofline_; }
  bool failed() const { return failed_; }

  // prepare() runs only if the case is selected, and throws if its result is wrong.
  void add(const std::string& name, Cost cost, const std::function<Prepared()>& prepare);

  // Adds make(batch), and its peers. `kind` only says which operation it makes.
  void add_operation(const std::string& name, const Operation& kind, Cost cost, int batch,
                     const std::function<Case(int batch)>& make);

 private:
  // An operation's right result, which all the ways to run it are held to.
  struct Expected {
    std::string name;
    Device oracle;
    Operands operands{oracle};

    Expected(std::string name, std::unique_ptr<Backend> backend)
        : name(std::move(name)), oracle(std::move(backend)) {}
  };

  Prepared prepare_operation(const std::string& name, const Implementation& implementation,
                             Cost cost, int batch, const std::function<Case(int)>& make);
  double seconds_of(const Backend::Work& work, bool cold);

  Device& device_;
  BackendOptions options_;
  Roofline roofline_;
  bool failed_ = false;
  std::string prepared_name_;
  Prepared prepared_;
  std::unique_ptr<Expected> expected_;
  Buffer<float> larger_than_l2_;
};

void add_layer_cases(Bench& bench);
// `sizes` are the rows, their length, K, and perhaps the interleave.
void add_custom_clustering(Bench& bench, const std::vector<int>& sizes);
// `data` is a data set's folder, or empty for the embedded sample.
void add_step_cases(Bench& bench, const std::string& data);

}  // namespace parsimony::bench
