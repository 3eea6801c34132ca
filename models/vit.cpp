// Vision transformers (Dosovitskiy et al. 2021; DINOv2 is Oquab et al. 2023), with the tensor names
// of Hugging Face's `transformers`. An image's tokens are the class token and then its patches.
#include "engine/ops/arithmetic.h"
#include "engine/ops/transformer.h"
#include "models/networks.h"
#include "models/transformer_builder.h"

namespace parsimony {
namespace {

class VitBuilder : TransformerBuilder {
 public:
  // The table of positions is for a square of `table_side` patches.
  VitBuilder(const TransformerSizes& s, int table_side, Shape image)
      : TransformerBuilder(s, image),
        table_side_(table_side),
        grid_{1, image.h / s.patch, image.w / s.patch, s.width} {
    if (image.h % s.patch != 0 || image.w % s.patch != 0)
      throw Error(
          "{0} cuts images into patches of {1} x {1}, which do not divide {2} x {3}; the nearest "
          "size is {4}",
          s.name, s.patch, image.w, image.h,
          std::max((image.w + s.patch / 2) / s.patch, 1) * s.patch);
  }

  Network build(int classes, TransformerHead head) {
    embed();
    NodeId before_last_block{};
    for (int i = 0; i < blocks; ++i) {
      before_last_block = net.last();
      block(fmt::format("encoder.layer.{}.", i));
      offer_patches(fmt::format("block{}", i + 1));
    }
    const NodeId normalized = layer_norm("layernorm");
    patches("tokens");
    if (head == TransformerHead::mean) {
      net.global_average_pool();
    } else {
      net.from(normalized);
      take_tokens("class token", 0, {.c = sizes.width});
      shortcut_to_first_token(before_last_block);
    }
    net.named("features")
        .mark_features()
        .dense("classifier", {.units = classes, .deviation = 0.001F});
    return net.usually_cluster({"tokens", "features"});
  }

 private:
  void embed() {
    const int width = sizes.width, positions = 1 + table_side_ * table_side_;
    std::vector own = {table("embeddings.cls_token", 1, {1, 1, width}),
                       table("embeddings.position_embeddings", positions, {1, positions, width})};
    if (sizes.scales_branches)  // DINOv2's; it is unused, and kept so that a checkpoint is whole
      own.push_back({.name = "embeddings.mask_token",
                     .shape = {.c = width},
                     .role = Parameter::Role::buffer,
                     .layout = Parameter::Layout::matrix});
    const auto forward = [grid = grid_](const Call& call) {
      const Tensor all = ops::prepend_tokens(call.tape, call.parameters[0], call.inputs[0]);
      return ops::add(call.tape, all,
                      ops::resize_positions(call.tape, call.parameters[1], grid.h, grid.w));
    };
    node(linear(net.last(), "embeddings.patch_embeddings.projection", width, sizes.patch),
         {.description = "class token, positions",
          .forward = forward,
          .parameters = own,
          .output = Shape{.w = 1 + grid_.h * grid_.w, .c = width}});
  }

  NodeId patches(const std::string& layer) {
    take_tokens("patch tokens", 1, grid_);
    return net.named(layer).last();
  }

  // Whoever looks at the patches may change them, so they go back in. Otherwise nothing is copied.
  void offer_patches(const std::string& layer) {
    const auto rejoin = [one = Shape{.c = sizes.width}](const Call& call) {
      if (call.inputs.size() == 1) return call.inputs[0];
      return ops::prepend_tokens(call.tape, ops::take_tokens(call.tape, call.inputs[0], 0, one),
                                 call.inputs[1]);
    };
    const NodeId stream = net.last();
    node(stream,
         {.description = "all tokens", .forward = rejoin, .optional_input = patches(layer)});
  }

  int table_side_;
  Shape grid_;
};

constexpr BlockNames with_usual_attention(const char* first_norm, const char* second_norm,
                                          const char* widen, const char* narrow) {
  return {.first_norm = first_norm,
          .query = "attention.attention.query",
          .key = "attention.attention.key",
          .value = "attention.attention.value",
          .attention_output = "attention.output.dense",
          .second_norm = second_norm,
          .widen = widen,
          .narrow = narrow};
}

VitBuilder dinov2(const char* name, int width, Shape image) {
  return {{.name = name,
           .prefix = "",
           .patch = 14,
           .width = width,
           .heads = width / 64,
           .epsilon = 1e-6F,
           .names = with_usual_attention("norm1", "norm2", "mlp.fc1", "mlp.fc2"),
           .scales_branches = true},
          37,
          image};
}

}  // namespace

Network dinov2_small(Shape image, int classes, TransformerHead head) {
  return dinov2("dinov2-small", 384, image).build(classes, head);
}

Network dinov2_base(Shape image, int classes, TransformerHead head) {
  return dinov2("dinov2-base", 768, image).build(classes, head);
}

Network vit_base(Shape image, int classes, TransformerHead head) {
  const BlockNames names = with_usual_attention("layernorm_before", "layernorm_after",
                                                "intermediate.dense", "output.dense");
  return VitBuilder({.name = "vit-base",
                     .prefix = "vit.",
                     .patch = 16,
                     .width = 768,
                     .heads = 12,
                     .epsilon = 1e-12F,
                     .names = names},
                    14, image)
      .build(classes, head);
}

}  // namespace parsimony
