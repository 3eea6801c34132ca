#include "workflows/hub/pretrained.h"

#include <regex>

#include "workflows/hub/hub_cache.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr const char* weights_name = "model.safetensors";

const std::map<std::string, HubFile>& pinned_weights() {
  static const std::map<std::string, HubFile> by_model = {
      {"dinov2-small",
       {"facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", weights_name, 88249960,
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"}},
      {"dinov2-base",
       {"facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", weights_name, 346345912,
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"}},
      {"vit-base",
       {"google/vit-base-patch16-224", "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3", weights_name,
        346293852, "1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d"}},
      {"resnet18",
       {"timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", weights_name, 46807446,
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"}},
      {"resnet50",
       {"timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", weights_name,
        102469840, "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"}}};
  return by_model;
}

}  // namespace

std::string repository_of(const std::string& model) {
  return pinned_weights().contains(model) ? pinned_weights().at(model).repository : "";
}

std::string model_published_as(const std::string& name) {
  for (const auto& [model, file] : pinned_weights()) {
    if (name == model || name == file.repository) return model;
  }
  return "";
}

// A mistyped path should not be sent to a server, so what starts like one of ours is a path.
bool is_hub_name(const std::string& init) {
  std::error_code unusable;
  if (init.size() > 200 || fs::exists(init, unusable)) return false;
  if (!model_published_as(init).empty()) return true;
  static const std::regex two_names(R"((?!runs/|data/)\w[\w.-]*/\w[\w.-]*)"),
      of_a_file(R"(.*\.(safetensors|json|bin|pth?|ckpt))");
  return std::regex_match(init, two_names) && !std::regex_match(init, of_a_file) &&
         !fs::exists(fs::path(init).parent_path(), unusable);
}

fs::path weights_from_hub(const std::string& name) {
  const std::string model = model_published_as(name);
  return model.empty() ? fetched_latest(name, weights_name)
                       : fetched(pinned_weights().at(model), "--init");
}

SiglipFiles siglip_files(const std::string& folder) {
  const std::string repository = "google/siglip-base-patch16-224",
                    commit = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed";
  if (folder.empty() || (folder == repository && !fs::exists(folder))) {
    const std::string flag =
        "--names-init, in a folder with both spiece.model and model.safetensors,";
    return {fetched({repository, commit, weights_name, 812672320,
                     "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"},
                    flag),
            fetched({repository, commit, "spiece.model", 798330,
                     "1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec"},
                    flag)};
  }
  SiglipFiles files{fs::path(folder) / weights_name, fs::path(folder) / "spiece.model"};
  for (const fs::path& file : {files.weights, files.pieces}) {
    if (!is_regular_file(file))
      throw Error("--names-init {}: has no {}; it should be a folder with that file of {}", folder,
                  file.filename().string(), repository);
  }
  return files;
}

}  // namespace parsimony
