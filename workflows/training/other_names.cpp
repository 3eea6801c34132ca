#include "workflows/training/other_names.h"

#include <regex>

namespace parsimony {
namespace {

using Renames = std::vector<std::pair<std::string, std::string>>;

bool has_parameter(const Network& network, const std::string& name) {
  return std::ranges::count(network.parameters(), name, &Parameter::name) > 0;
}

// What stands before `name` in the one tensor that ends with it.
std::optional<std::string> prefix_before(const TensorFile& file, const std::string& name) {
  std::vector<std::string> found;
  for (const auto& [whole, tensor] : file.tensors) {
    if (whole == name || whole.ends_with("." + name))
      found.push_back(whole.substr(0, whole.size() - name.size()));
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

// Each pattern in turn is replaced in the names that start with `prefix`, which is taken off.
void rename_tensors(TensorFile& file, const std::string& prefix, const Renames& renames) {
  std::vector<std::regex> patterns;
  for (const auto& [pattern, replacement] : renames) patterns.emplace_back(pattern);
  for (auto& [old, tensor] : std::exchange(file.tensors, {})) {
    std::string name = old;
    if (name.starts_with(prefix) && name.size() < 256) {
      name.erase(0, prefix.size());
      for (std::size_t i = 0; i < renames.size(); ++i)
        name = std::regex_replace(name, patterns[i], renames[i].second);
    }
    file.tensors[name] = std::move(tensor);
  }
}

// timm keeps the queries', keys' and values' weights as one tensor.
void split_attention(TensorFile& file) {
  for (auto& [name, tensor] : std::exchange(file.tensors, {})) {
    const std::size_t at = name.find("attn.qkv");
    if (at == std::string::npos || tensor.shape.empty() || tensor.shape[0] % 3 != 0) {
      file.tensors[name] = std::move(tensor);
      continue;
    }
    tensor.shape[0] /= 3;
    const std::size_t third = tensor.bytes.size() / 3;
    for (const auto& [i, part] : {std::pair{0, "query"}, {1, "key"}, {2, "value"}})
      file.tensors[std::string(name).replace(at, 8, std::string("attention.attention.") + part)] = {
          tensor.dtype, tensor.shape, tensor.bytes.part(i * third, third)};
  }
}

void take_timms_transformer(TensorFile& file, const std::string& prefix, bool is_dino) {
  const std::string ours = is_dino ? "" : "vit.";
  Renames renames = {{"^(cls|mask)_token", ours + "embeddings.$1_token"},
                     {"^(reg_token|register_tokens)", ours + "embeddings.register_tokens"},
                     {"^pos_embed", ours + "embeddings.position_embeddings"},
                     {R"(^patch_embed\.proj)", ours + "embeddings.patch_embeddings.projection"},
                     {R"(^blocks\.)", ours + "encoder.layer."},
                     {R"(attn\.proj)", "attention.output.dense"},
                     {R"(\.ls(\d)\.gamma)", ".layer_scale$1.lambda1"},
                     {R"(^norm\.)", ours + "layernorm."},
                     {R"(^head\.)", "classifier."}};
  if (!is_dino)
    renames.insert(renames.end(), {{"norm1", "layernorm_before"},
                                   {"norm2", "layernorm_after"},
                                   {R"(mlp\.fc1)", "intermediate.dense"},
                                   {R"(mlp\.fc2)", "output.dense"}});
  rename_tensors(file, prefix, renames);
  split_attention(file);
  // timm leaves out the mask token, which only pretraining uses.
  if (const auto token = file.tensors.find("embeddings.cls_token");
      is_dino && token != file.tensors.end() && !token->second.shape.empty())
    file.tensors.try_emplace("embeddings.mask_token",
                             StoredTensor{token->second.dtype,
                                          {1, token->second.shape.back()},
                                          std::string(token->second.bytes.size(), '\0')});
}

void take_transformers_resnet(TensorFile& file, const std::string& prefix) {
  Renames renames = {{R"(^embedder\.embedder\.)", "layer.0."},
                     {R"(shortcut\.convolution)", "downsample.0"},
                     {R"(shortcut\.normalization)", "downsample.1"}};
  for (int i = 0; i < 4; ++i) {
    renames.emplace_back(fmt::format(R"(^encoder\.stages\.{}\.layers)", i),
                         fmt::format("layer{}", i + 1));
    renames.emplace_back(fmt::format(R"(layer\.{}\.convolution)", i), fmt::format("conv{}", i + 1));
    renames.emplace_back(fmt::format(R"(layer\.{}\.normalization)", i), fmt::format("bn{}", i + 1));
  }
  rename_tensors(file, prefix, renames);
  rename_tensors(file, "", {{R"(^classifier\.1\.)", "fc."}});
}

}  // namespace

std::string take_other_names(TensorFile& file, const Network& network) {
  const bool is_dino = has_parameter(network, "embeddings.mask_token"),
             is_vit = has_parameter(network, "vit.embeddings.cls_token");
  if (const auto prefix = prefix_before(file, "patch_embed.proj.weight");
      prefix && (is_dino || is_vit)) {
    take_timms_transformer(file, *prefix, is_dino);
    return "timm";
  }
  if (is_vit && file.tensors.contains("embeddings.cls_token")) {
    rename_tensors(file, "", {{R"(^(embeddings|encoder|layernorm)\.)", "vit.$1."}});
    return "ViTModel";
  }
  if (const auto prefix = prefix_before(file, "embedder.embedder.convolution.weight");
      prefix && has_parameter(network, "layer4.0.conv1.weight")) {
    take_transformers_resnet(file, *prefix);
    return "transformers";
  }
  return "";
}

void drop_foreign_head(TensorFile& file, const Network& network,
                       std::vector<std::string>& skipped) {
  const auto head = file.tensors.find("classifier.weight");
  if (!has_parameter(network, "embeddings.mask_token") || head == file.tensors.end() ||
      head->second.shape.size() != 2 ||
      head->second.shape[1] != 2 * network.layers()[network.feature_layer()].output.size())
    return;
  for (const std::string name : {"classifier.weight", "classifier.bias"}) {
    file.tensors.erase(name);
    skipped.push_back(name + " (replaced: the file's last layer reads other features)");
  }
}

}  // namespace parsimony
