// Reverse-mode differentiation: each operation leaves a closure, and they run last to first.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "engine/error.h"
#include "engine/tensor.h"

namespace parsimony {

class Tape {
 public:
  enum class Mode { training, inference };

  explicit Tape(Device& device, Mode mode = Mode::training) : device_(device), mode_(mode) {}

  Device& device() const { return device_; }
  bool training() const { return mode_ == Mode::training; }
  template <class Op = AnyOperation>
  void run(const Op& operation) const {
    device_.run(operation);
  }

  // For a loss, which starts a gradient instead of passing one on.
  void record(std::function<void()> backward) {
    if (training()) steps_.push_back(std::move(backward));
  }

  // For an operation whose output is y: backward(dy) runs if anything gave y a gradient.
  void record(const Tensor& y, std::function<void(const float* dy)> backward) {
    y.require_gradient();
    record([y, backward = std::move(backward)] {
      if (y.gradient()) backward(y.gradient());
    });
  }

  // The same, unless none of the inputs needs a gradient. Then neither does y.
  void record(std::initializer_list<Tensor> inputs, const Tensor& y,
              std::function<void(const float* dy)> backward) {
    if (std::ranges::any_of(inputs, [](const Tensor& x) { return x && x.needs_gradient(); }))
      record(y, std::move(backward));
  }

  // Adds to x's gradient by means of a kernel that can only overwrite: compute(dx) runs it.
  template <class Compute>
  void contribute(const Tensor& x, const Compute& compute) {
    if (!x.needs_gradient()) return;
    const auto [dx, write] = x.gradient_target();
    if (write == Write::overwrite) return compute(dx);
    const Buffer<float> part(device_, x.size());
    compute(part.data());
    run(Scale{.count = x.size(), .x = part.data(), .y = dx, .write = Write::accumulate});
  }

  // For a kernel with several outputs: if x is absent or needs no gradient, it gets null.
  template <class Compute>
  void contribute_or_null(const Tensor& x, const Compute& compute) {
    x&& x.needs_gradient() ? contribute(x, compute) : compute(static_cast<float*>(nullptr));
  }
  // For a kernel that must write somewhere.
  template <class Compute>
  void contribute_or_discard(const Tensor& x, const Compute& compute) {
    x.needs_gradient() ? contribute(x, compute) : compute(Buffer<float>(device_, x.size()).data());
  }

  // The objective is `loss`, and the terms that start their own gradients.
  void backward(const Tensor& loss) {
    if (loss.size() != 1)
      throw Error("backward: a loss is one value, not {}", to_string(loss.shape()));
    if (!training()) throw Error("backward: this tape is for inference, and has recorded nothing");
    contribute(loss, [&](float* dloss) { run(Fill{1, 1, dloss}); });
    backward();
  }

  // Dropping each closure as soon as it has run frees its tensors for the layers below.
  void backward() {
    for (; !steps_.empty(); steps_.pop_back()) steps_.back()();
  }

 private:
  Device& device_;
  Mode mode_;
  std::vector<std::function<void()>> steps_;
};

}  // namespace parsimony
