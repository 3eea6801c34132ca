#include "models/siglip.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/inference.h"
#include "engine/ops/transformer.h"
#include "models/transformer_builder.h"

namespace parsimony::siglip {
namespace {

constexpr int patch = 16, heads = 12;
constexpr Shape one_token{.c = width};

TransformerBuilder tower(const char* name, const char* prefix, Shape input) {
  return {{.name = name,
           .prefix = prefix,
           .patch = patch,
           .width = width,
           .heads = heads,
           .epsilon = 1e-6F,
           .names = {.first_norm = "layer_norm1",
                     .query = "self_attn.q_proj",
                     .key = "self_attn.k_proj",
                     .value = "self_attn.v_proj",
                     .attention_output = "self_attn.out_proj",
                     .second_norm = "layer_norm2",
                     .widen = "mlp.fc1",
                     .narrow = "mlp.fc2"},
           .gelu_by_tanh = true},
          input};
}

void encode(TransformerBuilder& b) {
  const int tokens = b.net.output().h * b.net.output().w;
  const Shape in_a_row{.w = tokens, .c = width};
  const auto add_positions = [=](const Call& call) {
    const Tensor& x = call.inputs[0];
    return ops::add(call.tape, ops::reshape(call.tape, x, in_a_row.with_batch(x.shape().n)),
                    call.parameters[0]);
  };
  b.node(b.net.last(),
         {.description = "positions",
          .forward = add_positions,
          .parameters = {b.table("embeddings.position_embedding.weight", tokens, {tokens, width})},
          .output = in_a_row});
  for (int i = 0; i < TransformerBuilder::blocks; ++i)
    b.block(fmt::format("encoder.layers.{}.", i));
}

// There is no class token. One learned token, the probe, attends to all the others in its place.
void pool_by_attention(TransformerBuilder& b) {
  const auto probe_for_each = [](const Call& call) {
    const Tensor all = ops::prepend_tokens(call.tape, call.parameters[0], call.inputs[0]);
    return ops::take_tokens(call.tape, all, 0, one_token);
  };
  const auto attend = [](const Call& call) {
    const auto input = [&](int i) { return ops::cast(call.tape, call.inputs[i], Element::fp32); };
    return ops::attend_once(call.tape, input(0), input(1), input(2), heads);
  };
  const NodeId tokens = b.net.last(),
               probe = b.node(tokens, {.description = "probe",
                                       .forward = probe_for_each,
                                       .parameters = {b.table("head.probe", 1, {1, 1, width})},
                                       .output = one_token}),
               q = b.linear(probe, "head.q_proj", width),
               k = b.linear(tokens, "head.k_proj", width),
               v = b.linear(tokens, "head.v_proj", width);
  b.linear(b.node(q, {.description = "attention", .forward = attend, .more_inputs = {k, v}}),
           "head.attention.out_proj", width);
  b.sizes.names.second_norm = "layernorm";
  b.add_mlp("head.");
}

}  // namespace

Network image_tower() {
  TransformerBuilder b = tower("siglip", "vision_model.", {1, side, side, 3});
  b.linear(b.net.last(), "embeddings.patch_embedding", width, patch);
  encode(b);
  b.layer_norm("post_layernorm");
  pool_by_attention(b);
  return b.net.named("features").mark_features();
}

Network text_tower() {
  TransformerBuilder b = tower("siglip-text", "text_model.", {.w = text_length, .c = width});
  encode(b);
  b.take_tokens("last token", text_length - 1, one_token);
  b.linear(b.layer_norm("final_layer_norm"), "head", width);
  return b.net.named("features").mark_features();
}

// The probe's three projections are published as one.
TensorFile with_own_names(TensorFile published) {
  for (const std::string kind : {"weight", "bias"}) {
    const bool is_weight = kind == "weight";
    StoredTensor::Sizes sizes(is_weight ? 2 : 1, width), of_all = sizes;
    of_all[0] *= 3;
    const StoredTensor all =
        published.tensor("vision_model.head.attention.in_proj_" + kind, of_all);
    const std::size_t third = all.bytes.size() / 3;
    for (int i = 0; i < 3; ++i)
      published.tensors[fmt::format("vision_model.head.{}_proj.{}", "qkv"[i], kind)] = {
          all.dtype, sizes, all.bytes.part(i * third, third)};
  }
  return published;
}

Odds Odds::of(const TensorFile& weights) {
  return {std::exp(weights.floats("logit_scale", {1})[0]), weights.floats("logit_bias", {1})[0]};
}

}  // namespace parsimony::siglip
