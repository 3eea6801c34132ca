// The published weights of our models, each pinned to a commit and a hash.
#pragma once

#include <filesystem>
#include <string>

namespace parsimony {

// Such as facebook/dinov2-small. It is empty for a model that has none.
std::string repository_of(const std::string& model);
// The reverse, which also takes the model's own name.
std::string model_published_as(const std::string& name);

// Whether --init is no path, but "owner/name" or the name of a model that has weights.
bool is_hub_name(const std::string& init);
std::filesystem::path weights_from_hub(const std::string& name);

struct SiglipFiles {
  std::filesystem::path weights, pieces;
};
// In a folder, or if that is empty from the hub.
SiglipFiles siglip_files(const std::string& folder);

}  // namespace parsimony
