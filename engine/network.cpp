#include "engine/network.h"

#include <algorithm>

#include "engine/error.h"

namespace parsimony {

Network::Network(std::string name, Shape image, Task task)
    : name_(std::move(name)), image_(image.with_batch(1)), task_(task) {}

Network& Network::add_layer(Layer layer, std::string description, Forward forward) {
  if (std::ranges::count(layers_, layer.name, &Layer::name) > 0)
    throw Error("{} has two layers called {}", name_, layer.name);
  check_tensor_size(1.0 * layer.weight.n * layer.weight.image_size(), layer.name + "'s weights");
  check_tensor_size(layer.output.image_size(), layer.name + "'s output for one image");
  stages_.push_back({std::move(description), layer.output, layer_count(), std::move(forward)});
  layers_.push_back(std::move(layer));
  return *this;
}

Network& Network::conv(const std::string& name, const ConvLayer& options) {
  const ops::ConvGeometry geometry{options.stride, options.pad, options.groups};
  const Shape weight{options.filters, options.kernel, options.kernel,
                     output().c / std::max(options.groups, 1)};
  const ConvShape s = ops::conv_shape(output(), weight, geometry);
  field_ = field_.then(s.kernel, s.stride, s.pad);
  std::string description = fmt::format("conv {0} x {0}", s.kernel);
  if (s.stride > 1) description += fmt::format(", stride {}", s.stride);
  if (s.groups > 1) description += fmt::format(", {} groups", s.groups);
  return add_layer({name,
                    false,
                    weight,
                    {1, s.out_height(), s.out_width(), s.filters},
                    field_,
                    options.deviation,
                    std::vector(s.filters, options.bias)},
                   description, [geometry, layer = layer_count()](Pass& pass, const Tensor& x) {
                     Tensor y = ops::conv(pass.tape, x, pass.weights[layer].weight,
                                          pass.weights[layer].bias, geometry);
                     if (pass.wants(layer)) pass.observe(layer, y);
                     return y;
                   });
}

Network& Network::dense(const std::string& name, const DenseLayer& options) {
  if (options.units < 1) throw Error("{} has {} units", name, options.units);
  field_ = {std::max(image_.h, image_.w), 1, 0};
  const bool second_product = options.observe_without_dropout && !stages_.empty() &&
                              stages_.back().description.starts_with("dropout");
  return add_layer(
      {name,
       true,
       output().with_batch(options.units),
       {1, 1, 1, options.units},
       field_,
       options.deviation,
       std::vector(options.units, options.bias)},
      "dense", [second_product, layer = layer_count()](Pass& pass, const Tensor& x) {
        const auto product = [&](const Tensor& input) {
          return ops::dense(pass.tape, input, pass.weights[layer].weight, pass.weights[layer].bias);
        };
        Tensor y = product(x);
        if (pass.wants(layer))
          pass.observe(layer,
                       second_product && pass.tape.training() ? product(pass.before_dropout) : y);
        return y;
      });
}

Network& Network::then(std::string description, Forward forward) {
  stages_.push_back({std::move(description), output(), -1, std::move(forward)});
  return *this;
}

Network& Network::activate(Activation function, const char* description) {
  return then(description, [function](Pass& pass, const Tensor& x) {
    return ops::activate(pass.tape, x, function);
  });
}

Network& Network::pool(ops::PoolGeometry geometry) {
  geometry.relu = !stages_.empty() && stages_.back().description == "ReLU";
  if (geometry.relu) stages_.pop_back();
  const PoolShape s = ops::pool_shape(output(), geometry);
  field_ = field_.then(s.window, s.stride, 0);
  stages_.push_back(
      {fmt::format("{0}{1} pool {2} x {2}", s.relu ? "ReLU, " : "",
                   s.kind == Pooling::max ? "max" : "average", s.window),
       {1, s.out_height(), s.out_width(), s.channels},
       -1,
       [geometry](Pass& pass, const Tensor& x) { return ops::pool(pass.tape, x, geometry); }});
  return *this;
}

Network& Network::lrn() {
  const bool relu = !stages_.empty() && stages_.back().description == "ReLU";
  if (relu) stages_.back().forward = [](Pass&, const Tensor& x) { return x; };
  return then("LRN", [relu](Pass& pass, const Tensor& x) {
    return relu ? ops::relu_lrn(pass.tape, x) : ops::lrn(pass.tape, x);
  });
}

Network& Network::dropout(float probability) {
  if (probability == 0) return *this;
  return then(fmt::format("dropout {}", probability), [probability, stage = stages_.size()](
                                                          Pass& pass, const Tensor& x) {
    pass.before_dropout = x;
    return ops::dropout(pass.tape, x, probability,
                        {pass.noise.random.fork(stage), pass.noise.step, pass.noise.first_image});
  });
}

Network& Network::start_bias_at(std::vector<float> values) {
  if (layers_.empty() || values.size() != layers_.back().first_bias.size())
    throw Error("{} first biases do not suit the last layer", values.size());
  layers_.back().first_bias = std::move(values);
  return *this;
}

Network& Network::mark_features() {
  feature_layer_ = layer_count() - 1;
  return *this;
}

int Network::find_layer(std::string_view name) const {
  std::string names;
  for (int i = 0; i < layer_count(); ++i) {
    if (layers_[i].name == name) return i;
    names += (i > 0 ? ", " : "") + layers_[i].name;
  }
  throw Error("{} has no layer '{}'; its layers are {}", name_, name, names);
}

Index Network::parameter_count() const {
  Index count = 0;
  for (const Layer& layer : layers_) count += layer.weight.size() + layer.weight.n;
  return count;
}

double Network::forward_flops() const {
  double flops = 0;
  for (const Layer& layer : layers_)
    flops += 2.0 * layer.weight.size() * layer.output.h * layer.output.w;
  return flops;
}

}  // namespace parsimony
