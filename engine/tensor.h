// A contiguous NHWC array on a device, and its gradient. Copies share both. They are float32,
// unless someone has asked for bfloat16.
#pragma once

#include <string>

#include "engine/device.h"

namespace parsimony {

// A dense layer's output is n x 1 x 1 x c.
struct Shape {
  int n = 1, h = 1, w = 1, c = 1;

  Index size() const { return n * image_size(); }
  Index image_size() const { return Index{h} * w * c; }
  Shape with_batch(int batch) const { return {batch, h, w, c}; }
  bool operator==(const Shape&) const = default;
};

std::string to_string(const Shape& shape);

// Throws, naming `what`, if kernels could not index that many values.
void check_tensor_size(double elements, std::string_view what);

struct DeferredLoss;

class Tensor {
 public:
  Tensor() = default;
  // Uninitialised.
  Tensor(Device& device, Shape shape, Element element = Element::fp32);
  Tensor(Device& device, Shape shape, std::span<const float> values);
  // A view of memory that someone else owns: a parameter.
  Tensor(Device& device, Shape shape, float* values, float* gradient);

  explicit operator bool() const { return node_ != nullptr; }
  bool is(const Tensor& other) const { return node_ == other.node_; }
  bool shares_values_with(const Tensor& other) const { return address() == other.address(); }
  const Shape& shape() const { return node_->shape; }
  Index size() const { return shape().size(); }
  Element element() const { return node_->element; }
  // Like all the typed functions here, it throws if the elements are of another type.
  template <class T>
  T* values() const {
    return as<T>(address());
  }
  float* data() const { return values<float>(); }
  std::vector<float> download() const { return download(address()); }
  void upload(std::span<const float> values) const;
  // The same values in another shape of the same size, with no gradient yet.
  Tensor detached(Shape shape) const;

  bool needs_gradient() const { return node_->needs_gradient; }
  void require_gradient() const { node_->needs_gradient = !node_->frozen; }
  // A frozen parameter gets no gradient, and is not trained.
  bool frozen() const { return node_->frozen; }
  void freeze(bool frozen = true) const {
    node_->frozen = frozen;
    require_gradient();
  }
  // Null until something has written to it.
  template <class T = float>
  const T* gradient() const {
    return as<T>(written_gradient());
  }
  std::vector<float> download_gradient() const { return download(written_gradient()); }
  void clear_gradient() const { node_->gradient_written = false; }

  // The first contribution to a gradient overwrites and the others add, so nothing is zeroed.
  template <class T>
  struct Target {
    T* data;
    Write write;
  };
  using GradientTarget = Target<float>;
  template <class T = float>
  Target<T> gradient_target() const {
    return {as<T>(room_for_gradient()),
            std::exchange(node_->gradient_written, true) ? Write::accumulate : Write::overwrite};
  }

  // Null, except for a loss whose kernel waits until data() or the backward pass needs it.
  std::shared_ptr<DeferredLoss>& deferred() const { return node_->deferred; }

 private:
  struct Node {
    Device* device;
    Shape shape;
    Element element = Element::fp32;
    void *values = nullptr, *gradient = nullptr;
    bool needs_gradient = false, gradient_written = false, frozen = false;
    Buffer<std::byte> own_values = {}, own_gradient = {};
    std::shared_ptr<Node> owner = {};  // of the values, if they are another tensor's
    std::shared_ptr<DeferredLoss> deferred = {};
  };

  template <class T>
  T* as(void* address) const {
    expect(element_of<T>);
    return static_cast<T*>(address);
  }
  void expect(Element element) const;
  Index bytes() const { return size() * (element() == Element::bf16 ? 2 : 4); }
  void* address() const;
  void* written_gradient() const { return node_->gradient_written ? node_->gradient : nullptr; }
  void* room_for_gradient() const;
  std::vector<float> download(void* from) const;

  std::shared_ptr<Node> node_;
};

// The instance of a function template that suits a tensor's elements.
// NOLINTBEGIN(bugprone-macro-parentheses): `function` is a template's name
#define PARSIMONY_FOR_TYPE_OF(x, function) \
  ((x).element() == Element::bf16 ? function<Bf16> : function<float>)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace parsimony
