#include "workflows/hub/hub_cache.h"

#include <glib.h>
#include <sys/file.h>

#include <cstring>
#include <fstream>
#include <regex>
#include <thread>

#include "engine/files/atomic_file.h"
#include "kernels/gate/cache.h"
#include "workflows/hub/http.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

std::string variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

fs::path hub_cache() {
  for (const auto& [name, below] : {std::pair{"HF_HUB_CACHE", "."},
                                    {"HUGGINGFACE_HUB_CACHE", "."},
                                    {"HF_HOME", "hub"},
                                    {"XDG_CACHE_HOME", "huggingface/hub"}}) {
    std::string folder = variable(name);
    if (folder.starts_with("~/")) folder.replace(0, 1, g_get_home_dir());
    if (!folder.empty()) return (fs::absolute(folder) / below).lexically_normal();
  }
  return fs::path(g_get_home_dir()) / ".cache/huggingface/hub";
}

std::string folder_of_repository(const std::string& repository) {
  return "models--" + std::string(repository).replace(repository.find('/'), 1, "--");
}

std::string url_of(const std::string& repository, const std::string& revision,
                   const std::string& name) {
  std::string endpoint = variable("HF_ENDPOINT");
  if (endpoint.ends_with('/')) endpoint.pop_back();
  return fmt::format("{}/{}/resolve/{}/{}", endpoint.empty() ? "https://huggingface.co" : endpoint,
                     repository, revision, name);
}

void refuse_if_offline() {
  if (std::regex_match(variable("HF_HUB_OFFLINE"), std::regex("1|on|yes|true", std::regex::icase)))
    throw RequestFailed("HF_HUB_OFFLINE is set");
}

std::string sha256_of(const fs::path& file) {
  const std::unique_ptr<GChecksum, void (*)(GChecksum*)> sum(g_checksum_new(G_CHECKSUM_SHA256),
                                                             g_checksum_free);
  std::ifstream in(file, std::ios::binary);
  std::vector<char> block(1 << 20);
  while (in.read(block.data(), std::ssize(block)).gcount() > 0)
    g_checksum_update(sum.get(), reinterpret_cast<const guchar*>(block.data()), in.gcount());
  return g_checksum_get_string(sum.get());
}

// Hashing takes seconds, so a file that has passed is known by its time of change from then on.
bool is_intact(const fs::path& path, const HubFile& file) {
  std::error_code failed;
  if (file_size(path, failed) != static_cast<std::uintmax_t>(file.size)) return false;
  const fs::path record = user_cache() / "checked" / file.sha256;
  const std::string stamp = std::to_string(last_write_time(path).time_since_epoch().count());
  if (exists(record, failed) && read_bytes(record) == stamp) return true;
  if (sha256_of(path) != file.sha256) return false;
  if (!user_cache().empty()) {
    create_directories(record.parent_path(), failed);
    std::ofstream(record) << stamp;
  }
  return true;
}

// The hub's own libraries take the same lock. Closing the file gives it up.
std::unique_ptr<FILE, int (*)(FILE*)> lock_for(const HubFile& file) {
  const fs::path path =
      hub_cache() / ".locks" / folder_of_repository(file.repository) / (file.sha256 + ".lock");
  std::error_code failed;
  create_directories(path.parent_path(), failed);
  std::unique_ptr<FILE, int (*)(FILE*)> lock(std::fopen(path.c_str(), "ae"), std::fclose);
  if (!lock)
    throw RequestFailed("{} cannot be written, and HF_HOME names no other cache",
                        hub_cache().string());
  Stage stage("waiting for another download");
  while (flock(fileno(lock.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    stage.reach(0, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return lock;
}

void download_blob(const HubFile& file, const fs::path& blob) {
  refuse_if_offline();
  const auto lock = lock_for(file);
  if (is_intact(blob, file)) return;
  create_directories(blob.parent_path());
  const fs::path partial = blob.string() + ".incomplete";
  note("fetching {} of {} ({:.0f} MB), once, into {}{}", file.name, file.repository,
       file.size / 1e6, hub_cache().string(), exists(blob) ? "; the copy there is damaged" : "");
  // What an earlier attempt left may be the fault, so that gets a second try.
  for (int tries = exists(partial) ? 2 : 1; tries > 0; --tries) {
    download(url_of(file.repository, file.commit, file.name), partial, file.size);
    if (is_intact(partial, file)) return rename(partial, blob);
    remove(partial);
  }
  throw RequestFailed("what came has the wrong SHA-256, and was not kept");
}

}  // namespace

fs::path fetched(const HubFile& file, const std::string& flag) {
  const fs::path folder = hub_cache() / folder_of_repository(file.repository),
                 blob = folder / "blobs" / file.sha256;
  fs::path link = folder / "snapshots" / file.commit / file.name;
  if (is_intact(link, file)) return link;
  try {
    if (!is_intact(blob, file)) download_blob(file, blob);
  } catch (const RequestFailed& reason) {
    throw Error(
        "cannot download {} of {}: {}. Bring {} ({:.0f} MB), and give it with {} or put it at {}",
        file.name, file.repository, reason.what(), url_of(file.repository, "main", file.name),
        file.size / 1e6, flag, link.string());
  }
  // A cache that is read-only, or has no links, still has the blob.
  std::error_code failed;
  create_directories(link.parent_path(), failed);
  if (!equivalent(link, blob, failed)) {
    remove(link, failed);
    create_symlink("../../blobs/" + file.sha256, link, failed);
  }
  if (create_directories(folder / "refs", failed))
    std::ofstream(folder / "refs/main") << file.commit;
  return equivalent(link, blob, failed) ? link : blob;
}

fs::path fetched_latest(const std::string& repository, const std::string& name) {
  const fs::path folder = hub_cache() / folder_of_repository(repository),
                 main = folder / "refs/main";
  if (exists(main)) {
    fs::path file = folder / "snapshots" / read_bytes(main).substr(0, 40) / name;
    if (exists(file)) return file;
  }
  std::map<std::string, std::string> headers;
  try {
    refuse_if_offline();
    headers = headers_of(url_of(repository, "main", name));
  } catch (const RequestFailed& reason) {
    throw Error("{}: no such file or folder, and cannot download {}: {}", repository,
                url_of(repository, "main", name), reason.what());
  }
  // These become paths, so each must be just what it should be.
  const auto header = [&](const std::string& preferred, const std::string& other,
                          const char* pattern) {
    const std::string& text = headers[headers.contains(preferred) ? preferred : other];
    std::smatch found;
    if (!std::regex_search(text, found, std::regex(pattern)))
      throw Error("{}: the hub gives no {} for its {}", repository, other, name);
    return found.str();
  };
  const HubFile file{repository, header("", "x-repo-commit", "[0-9a-f]{40}"), name,
                     std::stoll(header("x-linked-size", "content-length", "[1-9][0-9]{0,11}")),
                     header("x-linked-etag", "etag", "[0-9a-f]{64}")};
  fs::path path = fetched(file, "--init");
  std::ofstream(main) << file.commit;
  return path;
}

}  // namespace parsimony
