// Reverse-mode differentiation: each operation leaves a closure, and they run last to first.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "engine/error.h"
#include "engine/tensor.h"

namespace parsimony {

// Where a kernel that can only overwrite puts its part of x's gradient: in the gradient itself if
// it is the first, and otherwise aside until add(). Null if x is absent or needs no gradient.
template <class T>
class GradientPartOf {
 public:
  GradientPartOf(const Tensor& x, Device& device)
      : device_(device),
        dx_(x && x.needs_gradient() ? x.gradient_target<T>() : Tensor::Target<T>{}) {
    if (dx_.write == Write::accumulate) aside_ = Buffer<T>(device, x.size());
  }
  T* data() const { return aside_ ? aside_.data() : dx_.data; }
  void add() const {
    if (aside_)
      device_.run(
          ScaleOf<T>{.count = aside_.size(), .x = data(), .y = dx_.data, .write = dx_.write});
  }

 private:
  Device& device_;
  Tensor::Target<T> dx_;
  Buffer<T> aside_;
};
using GradientPart = GradientPartOf<float>;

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
  template <class T>
  using Backward = std::type_identity_t<std::function<void(const T* dy)>>;
  template <class T = float>
  void record(const Tensor& y, Backward<T> backward) {
    y.require_gradient();
    record([y, backward = std::move(backward)] {
      if (y.gradient<T>()) backward(y.gradient<T>());
    });
  }

  // The same, unless none of the inputs needs a gradient. Then neither does y.
  template <class T = float>
  void record(std::initializer_list<Tensor> inputs, const Tensor& y, Backward<T> backward) {
    if (std::ranges::any_of(inputs, [](const Tensor& x) { return x && x.needs_gradient(); }))
      record<T>(y, std::move(backward));
  }

  // Adds to x's gradient by means of a kernel that can only overwrite: compute(dx) runs it.
  template <class T = float, class Compute>
  void contribute(const Tensor& x, const Compute& compute) {
    if (!x.needs_gradient()) return;
    const GradientPartOf<T> dx(x, device_);
    compute(dx.data());
    dx.add();
  }
  // For a kernel that must write somewhere.
  template <class Compute>
  void contribute_or_discard(const Tensor& x, const Compute& compute) {
    x.needs_gradient() ? contribute(x, compute) : compute(Buffer<float>(device_, x.size()).data());
  }

  // A loss is a tensor of one value. The objective gains weight * loss, and if a device address is
  // given, the loss is there by the end of the backward pass.
  void add(const Tensor& loss, float weight = 1, float* logged_at = nullptr);

  void backward(const Tensor& loss) {
    if (!training()) throw Error("backward: this tape is for inference, and has recorded nothing");
    add(loss);
    backward();
  }
  // Dropping each closure as soon as it has run frees its tensors for the layers below.
  void backward() {
    while (!steps_.empty()) {
      const std::function<void()> step = std::move(steps_.back());
      steps_.pop_back();
      step();
    }
  }
  // The step that is due next, if it is a Step: for a kernel that can do that work as well.
  template <class Step>
  const Step* next() const {
    return steps_.empty() ? nullptr : steps_.back().target<Step>();
  }

 private:
  Device& device_;
  Mode mode_;
  std::vector<std::function<void()>> steps_;
};

}  // namespace parsimony
