#include "engine/tensor.h"

#include "engine/deferred_loss.h"

namespace parsimony {

std::string to_string(const Shape& shape) {
  if (shape.h == 1 && shape.w == 1) return fmt::format("{} x {}", shape.n, shape.c);
  return fmt::format("{} x {} x {} x {}", shape.n, shape.h, shape.w, shape.c);
}

void check_tensor_size(double elements, std::string_view what) {
  if (elements > max_tensor_elements) {
    throw Error("{} would hold {:.0f} values ({:.1f} GB), and the limit for one tensor is {}", what,
                elements, elements * 4e-9, max_tensor_elements);
  }
}

Tensor::Tensor(Device& device, Shape shape) : node_(std::make_shared<Node>(Node{&device, shape})) {
  if (std::min({shape.n, shape.h, shape.w, shape.c}) < 1)
    throw Error("a tensor of {} is empty", to_string(shape));
  check_tensor_size(1.0 * shape.n * shape.h * shape.w * shape.c, "a tensor of " + to_string(shape));
  node_->own_values = Buffer<float>(device, shape.size());
  node_->values = node_->own_values.data();
}

Tensor::Tensor(Device& device, Shape shape, std::span<const float> values) : Tensor(device, shape) {
  upload(values);
}

Tensor::Tensor(Device& device, Shape shape, float* values, float* gradient)
    : node_(std::make_shared<Node>(Node{.device = &device,
                                        .shape = shape,
                                        .values = values,
                                        .gradient = gradient,
                                        .needs_gradient = true})) {}

float* Tensor::data() const { return deferred() ? deferred()->value() : node_->values; }

void Tensor::upload(std::span<const float> values) const {
  if (std::ssize(values) != size())
    throw Error("a tensor of {} cannot take {} values", to_string(shape()), values.size());
  node_->device->upload(values, data());
}

Tensor Tensor::detached(Shape shape) const {
  if (std::min({shape.n, shape.h, shape.w, shape.c}) < 1 || shape.size() != size())
    throw Error("a tensor of {} cannot be seen as {}", to_string(this->shape()), to_string(shape));
  Tensor view;
  view.node_ = std::make_shared<Node>(
      Node{.device = node_->device, .shape = shape, .values = data(), .owner = node_});
  return view;
}

Tensor::GradientTarget Tensor::gradient_target() const {
  if (!node_->gradient) {
    node_->own_gradient = Buffer<float>(*node_->device, size());
    node_->gradient = node_->own_gradient.data();
  }
  return {node_->gradient,
          std::exchange(node_->gradient_written, true) ? Write::accumulate : Write::overwrite};
}

std::vector<float> Tensor::download(const float* from) const {
  if (!from) throw Error("this tensor has no gradient yet");
  return node_->device->download(from, size());
}

}  // namespace parsimony
