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

Tensor::Tensor(Device& device, Shape shape, Element element)
    : node_(std::make_shared<Node>(Node{&device, shape, element})) {
  if (std::min({shape.n, shape.h, shape.w, shape.c}) < 1)
    throw Error("a tensor of {} is empty", to_string(shape));
  check_tensor_size(1.0 * shape.n * shape.h * shape.w * shape.c, "a tensor of " + to_string(shape));
  node_->own_values = Buffer<std::byte>(device, bytes());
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

void Tensor::expect(Element element) const {
  if (element == this->element()) return;
  const char* const name = element == Element::bf16 ? "bfloat16" : "float32";
  throw Error("a tensor of {} is not {}; ops::cast converts it", to_string(shape()), name);
}

void* Tensor::address() const { return deferred() ? deferred()->value() : node_->values; }

void Tensor::upload(std::span<const float> values) const {
  if (std::ssize(values) != size())
    throw Error("a tensor of {} cannot take {} values", to_string(shape()), values.size());
  if (element() == Element::fp32) return node_->device->upload(values, data());
  node_->device->upload<Bf16>(std::vector<Bf16>(values.begin(), values.end()),
                              this->values<Bf16>());
}

Tensor Tensor::detached(Shape shape) const {
  if (std::min({shape.n, shape.h, shape.w, shape.c}) < 1 || shape.size() != size())
    throw Error("a tensor of {} cannot be seen as {}", to_string(this->shape()), to_string(shape));
  Tensor view;
  view.node_ = std::make_shared<Node>(Node{.device = node_->device,
                                           .shape = shape,
                                           .element = element(),
                                           .values = address(),
                                           .owner = node_});
  return view;
}

void* Tensor::room_for_gradient() const {
  if (node_->gradient) return node_->gradient;
  node_->own_gradient = Buffer<std::byte>(*node_->device, bytes());
  return node_->gradient = node_->own_gradient.data();
}

std::vector<float> Tensor::download(void* from) const {
  if (!from) throw Error("this tensor has no gradient yet");
  if (element() == Element::fp32) return node_->device->download(as<float>(from), size());
  const std::vector<Bf16> stored = node_->device->download(as<Bf16>(from), size());
  return {stored.begin(), stored.end()};
}

}  // namespace parsimony
