#include "workflows/runs/weights_file.h"

#include <set>

#include "engine/files/hash.h"
#include "workflows/hub/pretrained.h"

namespace parsimony {
namespace fs = std::filesystem;

fs::path weights_file(const fs::path& path) {
  if (is_hub_name(path)) return weights_from_hub(path);
  if (std::error_code unusable; !is_directory(path, unusable)) return path;
  for (const char* name :
       {"checkpoint.safetensors", "model.safetensors", "model.safetensors.index.json"}) {
    if (exists(path / name)) return path / name;
  }
  // The hub's cache has a folder for each model, with its snapshots inside.
  if (exists(path / "refs/main"))
    return weights_file(path / "snapshots" / read_bytes(path / "refs/main").substr(0, 40));
  return path;
}

// A run's best checkpoint leaves its frozen weights to the last one.
static TensorFile with_frozen_weights(TensorFile part) {
  if (!part.metadata.contains("frozen_in")) return part;
  const fs::path beside =
      fs::path(part.source).replace_filename(fs::path(part.text("frozen_in")).filename());
  std::map<std::string, std::string> about = read_metadata(beside);
  if (about["init_digest"] != part.text("init_digest") ||
      about["data_fingerprint"] != part.text("data_fingerprint"))
    throw Error("{}: holds only the layers that were trained, and needs its run's {} beside it",
                part.source, beside.filename().string());
  TensorFile whole = read_safetensors(beside);
  std::erase_if(whole.tensors, [](const auto& entry) {
    return entry.first.starts_with("state.") || entry.first.ends_with(".concepts");
  });
  part.tensors.merge(whole.tensors);
  return part;
}

TensorFile read_weights(const fs::path& path) {
  const fs::path file = weights_file(path);
  if (is_directory(file))
    throw Error("{}: holds neither a run's checkpoint.safetensors nor a model.safetensors{}",
                file.string(),
                exists(file / "pytorch_model.bin")
                    ? "; its pytorch_model.bin is a pickle, so save the model as safetensors"
                    : "");
  if (!file.string().ends_with(".index.json")) return with_frozen_weights(read_safetensors(file));
  const Json shard_of = read_json(file).value("weight_map", Json::object());
  TensorFile whole{{}, {}, file};
  for (const std::string& shard : std::set<std::string>(shard_of.begin(), shard_of.end()))
    whole.tensors.merge(read_safetensors(file.parent_path() / fs::path(shard).filename()).tensors);
  return whole;
}

std::string digest_of(const TensorFile& weights) {
  std::string all;
  for (const auto& [name, tensor] : weights.tensors)
    all += fmt::format("{} {}\n", name, stable_hash(tensor.bytes));
  return fmt::format("{:016x}", stable_hash(all));
}

Assignments reading_of(const fs::path& path) {
  if (is_hub_name(path)) return {};
  std::map<std::string, std::string> about = read_metadata(weights_file(path));
  Assignments stored;
  if (about.contains("fit")) stored.push_back({"fit", about["fit"], path, false});
  // A run that met no 16-bit file also says 16, and has settled nothing.
  const Json identity = Json::parse(about["data_identity"], nullptr, false);
  if (about.contains("bit_depth") &&
      (about["bit_depth"] != "16" ||
       (identity.is_object() && identity.value("bit_depth", 0) == 16)))
    stored.push_back({"bit-depth", about["bit_depth"], path, false});
  return stored;
}

}  // namespace parsimony
