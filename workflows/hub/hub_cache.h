// Files from the Hugging Face hub, kept in the cache that its own libraries use. docs/weights.md
// has the variables that steer it.
#pragma once

#include <filesystem>
#include <string>

namespace parsimony {

struct HubFile {
  std::string repository, commit, name;
  std::int64_t size;
  std::string sha256;
};

// Where the file is, after downloading it if need be. `flag` is how a user could give it instead.
std::filesystem::path fetched(const HubFile& file, const std::string& flag);

// For a repository that we have not pinned: the copy in the cache, or else the latest, which is
// checked against the hash that the hub gives.
std::filesystem::path fetched_latest(const std::string& repository, const std::string& name);

}  // namespace parsimony
