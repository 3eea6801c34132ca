#include "datasets/image_index.h"

#include <glib.h>

#include <algorithm>
#include <memory>

#include "datasets/files/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

enum Looseness { exact, composed_alike, without_suffix, any_case, loosenesses };

std::string index_key(int looseness, const std::string& name) {
  if (looseness == exact) return name;
  if (looseness != any_case) return composed(name);
  return std::unique_ptr<char, void (*)(void*)>(g_utf8_casefold(composed(name).c_str(), -1), g_free)
      .get();
}

}  // namespace

ImageIndex::ImageIndex(const std::vector<ImageFile>& images, std::vector<fs::path> bases)
    : bases_(std::move(bases)), images_(images) {
  for (fs::path& base : bases_) base = absolute(base);
  for (std::size_t i = 0; i < images.size(); ++i) {
    for (const fs::path& name :
         {absolute(images[i].path).lexically_normal(), images[i].path.filename()}) {
      for (const int looseness : {exact, composed_alike, any_case})
        by_key_.insert({{looseness, index_key(looseness, name)}, i});
      by_key_.insert({{without_suffix, composed(fs::path(name).replace_extension())}, i});
    }
  }
}

ImageIndex::Matches ImageIndex::lookup(int looseness, const std::string& key) const {
  const auto [first, end] = by_key_.equal_range({looseness, index_key(looseness, key)});
  Matches found;
  for (auto entry = first; entry != end; ++entry) found.insert(images_[entry->second].path);
  return found;
}

ImageIndex::Matches ImageIndex::matches(const std::string& name) const {
  for (const fs::path& base : bases_) {
    const fs::path path = (base / name).lexically_normal();
    for (int looseness = 0; looseness < loosenesses; ++looseness) {
      if (Matches found = lookup(looseness, path); !found.empty()) return found;
    }
    if (std::error_code unusable; is_regular_file(base / name, unusable)) {
      // It may be a listed image, by way of a link.
      const fs::path real = canonical((base / name).parent_path()) / path.filename();
      const Matches found = lookup(exact, real);
      return found.empty() ? Matches{real} : found;
    }
  }
  for (int looseness = 0; looseness < loosenesses && name.find('/') == std::string::npos;
       ++looseness) {
    if (Matches found = lookup(looseness, name); !found.empty()) return found;
  }
  return {};
}

fs::path ImageIndex::find(const std::string& name) const {
  Matches found = matches(name);
  if (std::string with_slashes = name; found.empty() && name.find('\\') != std::string::npos) {
    std::ranges::replace(with_slashes, '\\', '/');
    found = matches(with_slashes);
  }
  if (found.empty())
    fail("'{}' names no file under {}, or beside the table", name, bases_[0].string());
  if (found.size() > 1)
    fail("'{}' could be {}; give its whole path", name, list_of({found.begin(), found.end()}, 3));
  return *found.begin();
}

}  // namespace parsimony
