#include "workflows/grouping/page_pictures.h"

#include <glib.h>
#include <unistd.h>

#include "datasets/files/in_parallel.h"
#include "datasets/files/input.h"
#include "datasets/thumbnail.h"
#include "engine/files/atomic_file.h"
#include "engine/files/hash.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace {

// It holds the pack's name, so a copy that someone keeps under another name is theirs.
std::string start_of_pack(const std::string& name) {
  return fmt::format("// Pictures for a page of parsimony-group.\npictures.receive(\"{}\", ", name);
}

bool is_pack(const std::filesystem::path& file) {
  const std::string start = start_of_pack(file.stem());
  std::error_code unreadable;
  return file.extension() == ".js" && is_regular_file(symlink_status(file, unreadable)) &&
         access(file.c_str(), R_OK) == 0 && read_start(file, start.size()) == start;
}

std::string picture_or_nothing(const Images& images, int image, int side) {
  try {
    return as_base64(thumbnail_of(images.files[image], side, images.decoding.bit_depth));
  } catch (const std::runtime_error&) {
    return "";
  }
}

}  // namespace

std::string as_base64(std::string_view bytes) {
  const std::unique_ptr<char, void (*)(void*)> text(
      g_base64_encode(reinterpret_cast<const guchar*>(bytes.data()), bytes.size()), g_free);
  return text.get();
}

std::vector<std::string> page_pictures(const Images& images, std::span<const int> which, int side) {
  std::vector<std::string> pictures(which.size());
  Stage stage("drawing");
  in_parallel(which.size(), {.progress = [&](int done, int total) { stage.reach(done, total); }},
              [&](int i) { pictures[i] = picture_or_nothing(images, which[i], side); });
  return pictures;
}

std::vector<std::string> PicturePacks::write(const Images& images, std::span<const int> order,
                                             int side) const {
  if (exists(symlink_status(folder_)) && !is_directory(folder_))
    throw Error("{} is in the way of the page's pictures; move it, or use another --out",
                folder_.string());
  create_directories(folder_);
  std::vector<std::string> names((order.size() + pack_size - 1) / pack_size);
  Stage stage("drawing");
  in_parallel(names.size(), {.progress = [&](int done, int total) { stage.reach(done, total); }},
              [&](int pack) {
                const std::span<const int> rest = order.subspan(pack * pack_size);
                names[pack] = write_one(images, rest.first(std::min(pack_size, rest.size())), side);
              });
  return names;
}

std::string PicturePacks::write_one(const Images& images, std::span<const int> which,
                                    int side) const {
  std::vector<std::uint64_t> key;
  for (const int image : which) key.push_back(images.files[image].hash.high);
  key.insert(key.end(), {std::uint64_t(side), std::uint64_t(images.decoding.bit_depth)});
  const auto name = [&] { return fmt::format("{:016x}", stable_hash(key)); };
  const auto file = [&] { return folder_ / (name() + ".js"); };
  if (is_pack(file())) return name();

  Json pictures = Json::array();
  for (std::size_t i = 0; i < which.size(); ++i) {
    pictures.push_back(picture_or_nothing(images, which[i], side));
    if (pictures.back() == "") key[i] = 0;  // so that the next run tries again
  }
  while (exists(symlink_status(file())) && !is_pack(file())) key.push_back(0);
  write_atomically(file(), start_of_pack(name()) + pictures.dump() + ");\n");
  return name();
}

void PicturePacks::keep_only(const std::vector<std::string>& names) const {
  if (!is_directory(folder_)) return;
  const std::set<std::string> wanted(names.begin(), names.end());
  std::vector<std::filesystem::path> stale;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder_)) {
    if (!wanted.contains(file.stem()) && is_pack(file)) stale.push_back(file);
  }
  for (const std::filesystem::path& file : stale) remove(file);
  if (!stale.empty() && !is_symlink(folder_) && is_empty(folder_)) remove(folder_);
}

}  // namespace parsimony
