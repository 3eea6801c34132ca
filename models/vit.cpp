// Vision transformers (Dosovitskiy et al. 2021; DINOv2 is Oquab et al. 2023), with the tensor names
// of Hugging Face's `transformers`. An image's tokens are the class token and then its patches.
#include "engine/ops/arithmetic.h"
#include "engine/ops/inference.h"
#include "engine/ops/transformer.h"
#include "models/networks.h"

namespace parsimony {
namespace {

struct Transformer {
  std::string name, prefix;
  int patch, width, heads, table_side;
  float epsilon;
  std::array<const char*, 4> parts;  // a block's two normalisations, and the two layers of its MLP
  bool is_dino;                      // which learns a scale for each branch, and has a mask token
};

// A block's shortcut, with the steps round each product fused into it. It takes the parameters in
// the order in which VitBuilder::block makes them.
class FusedBlock {
 public:
  FusedBlock(const Transformer& sizes, const Call& call) : s_(sizes), call_(call) {}

  Tensor of_all_tokens() { return from_queries(call_.inputs[0]); }
  // The other tokens are then only keys and values. The network's last normalisation follows.
  Tensor of_class_token() {
    const Tensor y =
        from_queries(ops::take_tokens(call_.tape, call_.inputs[0], 0, {.c = s_.width}));
    const Tensor weight = next(), bias = next();
    return ops::layer_norm(call_.tape, y, weight, bias, s_.epsilon);
  }

 private:
  Tensor next() { return call_.parameters.at(taken_++); }
  ops::LinearSteps next_norm() {
    return {.norm_weight = next(),
            .norm_bias = next(),
            .epsilon = s_.epsilon,
            .weight = {},
            .bias = {}};
  }
  Tensor linear(const Tensor& x, ops::LinearSteps steps) {
    steps.weight = next();
    steps.bias = next();
    if (steps.residual && s_.is_dino) steps.scale = next();
    steps.in_bytes = call_.in_bytes;
    return ops::fused_linear(call_.tape, x, steps);
  }
  Tensor add_to(const Tensor& stream, const Tensor& x) {
    return linear(x, {.weight = {}, .bias = {}, .residual = stream});
  }
  Tensor attended(const Tensor& stream) {
    const Tensor& all = call_.inputs[0];
    const ops::LinearSteps norm = next_norm();
    const Tensor q = linear(stream, norm), k = linear(all, norm), v = linear(all, norm);
    return (stream.is(all) ? ops::attention : ops::attend_once)(call_.tape, q, k, v, s_.heads);
  }
  Tensor from_queries(Tensor stream) {
    stream = add_to(stream, attended(stream));
    ops::LinearSteps widen = next_norm();
    widen.gelu = true;
    return add_to(stream, linear(stream, widen));
  }

  const Transformer& s_;
  const Call& call_;
  std::size_t taken_ = 0;
};

class VitBuilder {
 public:
  VitBuilder(Transformer sizes, Shape image)
      : s_(std::move(sizes)),
        net_(s_.name, image),
        grid_{1, image.h / s_.patch, image.w / s_.patch, s_.width} {
    if (image.h % s_.patch != 0 || image.w % s_.patch != 0)
      throw Error(
          "{0} cuts images into patches of {1} x {1}, which do not divide {2} x {3}; the nearest "
          "size is {4}",
          s_.name, s_.patch, image.w, image.h,
          std::max((image.w + s_.patch / 2) / s_.patch, 1) * s_.patch);
  }

  Network build(int classes, TransformerHead head) {
    embed();
    NodeId before_last_block{};
    for (int i = 0; i < 12; ++i) {
      before_last_block = net_.last();
      block(fmt::format("encoder.layer.{}.", i), fmt::format("block{}", i + 1));
    }
    const NodeId normalized = layer_norm("layernorm");
    patches("tokens");
    if (head == TransformerHead::mean) {
      net_.global_average_pool();
    } else {
      node(normalized, {.description = "class token",
                        .forward = take(0, {.c = s_.width}),
                        .output = Shape{.c = s_.width}});
      net_.shortcut(before_last_block,
                    [s = s_](const Call& call) { return FusedBlock(s, call).of_class_token(); });
    }
    net_.named("features")
        .mark_features()
        .dense("classifier", {.units = classes, .deviation = 0.001F});
    return net_.usually_cluster({"tokens", "features"});
  }

 private:
  using Forward = std::function<Tensor(const Call&)>;

  NodeId node(NodeId input, CustomNode custom) {
    for (Parameter& parameter : custom.parameters) parameter.name.insert(0, s_.prefix);
    custom.takes_bf16 = custom.repeatable = true;
    return net_.from(input).apply(std::move(custom)).last();
  }
  static Forward take(int first, Shape shape) {
    return
        [=](const Call& call) { return ops::take_tokens(call.tape, call.inputs[0], first, shape); };
  }
  Parameter per_channel(std::string name, float start) const {
    return {.name = std::move(name), .shape = {.c = s_.width}, .start = {start}};
  }
  int tokens() const { return 1 + grid_.h * grid_.w; }

  // On windows of `side` that do not overlap: patches, or single tokens.
  NodeId linear(NodeId input, const std::string& name, int units, int side = 1) {
    const Shape from = net_.from(input).output(), to{1, from.h / side, from.w / side, units};
    const Parameter weight{
        .name = name + ".weight",
        .shape = {units, side, side, from.c},
        .role = Parameter::Role::weight,
        .layout = side > 1 ? Parameter::Layout::filters : Parameter::Layout::matrix,
        .deviation = 0.02F};
    const auto forward = [side](const Call& call) {
      return ops::conv(call.tape, call.inputs[0], call.parameters[0], call.parameters[1],
                       {.stride = side});
    };
    return node(input, {.description = side > 1 ? "patches" : "linear",
                        .forward = forward,
                        .parameters = {weight, {.name = name + ".bias", .shape = {.c = units}}},
                        .output = to,
                        .field = ReceptiveField{s_.patch, s_.patch, 0},
                        .flops = 2.0 * from.size() * units});
  }

  NodeId layer_norm(const std::string& name) {
    const auto forward = [epsilon = s_.epsilon](const Call& call) {
      return ops::layer_norm(call.tape, call.inputs[0], call.parameters[0], call.parameters[1],
                             epsilon);
    };
    return node(net_.last(),
                {.description = "layer norm",
                 .forward = forward,
                 .parameters = {per_channel(name + ".weight", 1), per_channel(name + ".bias", 0)}});
  }

  void embed() {
    const auto table = [&](const char* name, int count) {
      return Parameter{.name = name,
                       .shape = {.w = count, .c = s_.width},
                       .deviation = 0.02F,
                       .stored_sizes = {1, count, s_.width}};
    };
    std::vector own = {table("embeddings.cls_token", 1),
                       table("embeddings.position_embeddings", 1 + s_.table_side * s_.table_side)};
    if (s_.is_dino)  // unused, and kept so that a checkpoint is whole
      own.push_back({.name = "embeddings.mask_token",
                     .shape = {.c = s_.width},
                     .role = Parameter::Role::buffer,
                     .layout = Parameter::Layout::matrix});
    const auto forward = [grid = grid_](const Call& call) {
      const Tensor all = ops::prepend_tokens(call.tape, call.parameters[0], call.inputs[0]);
      return ops::add(call.tape, all,
                      ops::resize_positions(call.tape, call.parameters[1], grid.h, grid.w));
    };
    node(linear(net_.last(), "embeddings.patch_embeddings.projection", s_.width, s_.patch),
         {.description = "class token, positions",
          .forward = forward,
          .parameters = own,
          .output = Shape{.w = tokens(), .c = s_.width}});
  }

  // Adds the last node to `stream`.
  NodeId join(NodeId stream, const std::string& scale) {
    if (!s_.is_dino) return net_.add(stream).last();
    const auto forward = [](const Call& call) {
      return ops::scaled_sum(call.tape, call.inputs[1], call.inputs[0], call.parameters[0]);
    };
    return node(net_.last(), {.description = "scale, add",
                              .forward = forward,
                              .more_inputs = {stream},
                              .parameters = {per_channel(scale, 1)}});
  }

  NodeId patches(const std::string& layer) {
    node(net_.last(), {.description = "patch tokens", .forward = take(1, grid_), .output = grid_});
    return net_.named(layer).last();
  }

  void block(const std::string& at, const std::string& layer) {
    const NodeId input = net_.last();
    NodeId stream = input;
    const NodeId x = layer_norm(at + s_.parts[0]),
                 q = linear(x, at + "attention.attention.query", s_.width),
                 k = linear(x, at + "attention.attention.key", s_.width),
                 v = linear(x, at + "attention.attention.value", s_.width);
    const auto attend = [heads = s_.heads](const Call& call) {
      return ops::attention(call.tape, call.inputs[0], call.inputs[1], call.inputs[2], heads);
    };
    node(q, {.description = "attention",
             .forward = attend,
             .more_inputs = {k, v},
             .flops = 4.0 * tokens() * tokens() * s_.width});
    linear(net_.last(), at + "attention.output.dense", s_.width);
    stream = join(stream, at + "layer_scale1.lambda1");

    node(linear(layer_norm(at + s_.parts[1]), at + s_.parts[2], 4 * s_.width),
         {.description = "GELU",
          .forward = [](const Call& call) { return ops::gelu(call.tape, call.inputs[0]); }});
    linear(net_.last(), at + s_.parts[3], s_.width);
    stream = join(stream, at + "layer_scale2.lambda1");
    net_.shortcut(input,
                  [s = s_](const Call& call) { return FusedBlock(s, call).of_all_tokens(); });

    // Whoever looks at the patches may change them, so they go back in. Otherwise nothing is
    // copied.
    const auto rejoin = [one = Shape{.c = s_.width}](const Call& call) {
      if (call.inputs.size() == 1) return call.inputs[0];
      return ops::prepend_tokens(call.tape, ops::take_tokens(call.tape, call.inputs[0], 0, one),
                                 call.inputs[1]);
    };
    node(stream,
         {.description = "all tokens", .forward = rejoin, .optional_input = patches(layer)});
  }

  Transformer s_;
  Network net_;
  Shape grid_;
};

}  // namespace

Network dinov2_small(Shape image, int classes, TransformerHead head) {
  return VitBuilder({.name = "dinov2-small",
                     .prefix = "",
                     .patch = 14,
                     .width = 384,
                     .heads = 6,
                     .table_side = 37,
                     .epsilon = 1e-6F,
                     .parts = {"norm1", "norm2", "mlp.fc1", "mlp.fc2"},
                     .is_dino = true},
                    image)
      .build(classes, head);
}

Network vit_base(Shape image, int classes, TransformerHead head) {
  return VitBuilder({.name = "vit-base",
                     .prefix = "vit.",
                     .patch = 16,
                     .width = 768,
                     .heads = 12,
                     .table_side = 14,
                     .epsilon = 1e-12F,
                     .parts = {"layernorm_before", "layernorm_after", "intermediate.dense",
                               "output.dense"},
                     .is_dino = false},
                    image)
      .build(classes, head);
}

}  // namespace parsimony
