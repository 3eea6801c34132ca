#include "datasets/tables/image_index.h"

#include <glib.h>

#include <algorithm>
#include <memory>
#include <regex>

#include "datasets/files/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

enum Looseness { exact, composed_alike, without_suffix, any_case, loosenesses };

std::string from_glib(char* text) {
  return text ? std::unique_ptr<char, void (*)(void*)>(text, g_free).get() : "";
}

std::string index_key(int looseness, const std::string& name) {
  if (looseness == exact) return name;
  return looseness == any_case ? from_glib(g_utf8_casefold(composed(name).c_str(), -1))
                               : composed(name);
}

// The name, and what it was before Windows, a web server, Label Studio or a spreadsheet had it.
std::vector<std::string> spellings_of(const std::string& name) {
  static const std::regex local_file(R"(^.*/local-files/\?d=)"),
      upload_mark("(/upload/.*/)[0-9a-f]{8}-");
  std::vector<std::string> all = {name};
  const auto add = [&](const std::string& other) {
    if (!other.empty() && std::ranges::count(all, other) == 0) all.push_back(other);
  };
  std::string with_slashes = name;
  std::ranges::replace(with_slashes, '\\', '/');
  add(with_slashes);
  add(from_glib(g_uri_unescape_string(all.back().c_str(), nullptr)));
  if (name.find("/local-files/") != std::string::npos)
    add(std::regex_replace(all.back(), local_file, "/local-files/"));
  if (name.find("/upload/") != std::string::npos)
    add(std::regex_replace(all.back(), upload_mark, "$1"));
  if (g_str_is_ascii(name.c_str()) == 0)
    add(from_glib(
        g_convert(with_slashes.c_str(), -1, "windows-1252", "UTF-8", nullptr, nullptr, nullptr)));
  return all;
}

bool is_whole_path(const std::string& name) {
  return name.starts_with('/') || name.find(":/") != std::string::npos;
}

}  // namespace

struct ImageIndex::Match {
  Matches files = {};
  std::string name = {};    // as it was spelt for this match
  std::size_t tail = 0;     // where the part of the name that fits begins
  bool is_placed = false;   // the name gives the image's whole path below the folder
  bool is_certain = false;  // and no part of the name was passed over
};

ImageIndex::ImageIndex(std::vector<fs::path> images, fs::path folder)
    : images_(std::move(images)), folder_(std::move(folder)) {
  for (std::size_t i = 0; i < images_.size(); ++i) {
    const std::string& whole = images_[i].native();
    const auto add = [&](const std::string& name) {
      for (const int looseness : {exact, composed_alike, any_case})
        by_key_.insert({{looseness, index_key(looseness, name)}, i});
      by_key_.insert({{without_suffix, composed(fs::path(name).replace_extension())}, i});
    };
    add(whole);
    for (auto slash = whole.find('/', folder_.native().size() - 1); slash != std::string::npos;
         slash = whole.find('/', slash + 1))
      add(whole.substr(slash + 1));
    for (const fs::path& part : images_[i].parent_path().lexically_relative(folder_))
      folder_names_.insert(composed(part));
  }
}

ImageIndex::Matches ImageIndex::lookup(const std::string& tail) const {
  Matches found;
  // Past a few, it only matters that there are several.
  for (int looseness = 0; looseness < loosenesses && found.empty(); ++looseness) {
    const auto [first, end] = by_key_.equal_range({looseness, index_key(looseness, tail)});
    for (auto entry = first; entry != end && found.size() < 4; ++entry)
      found.insert(images_[entry->second]);
  }
  return found;
}

ImageIndex::Matches ImageIndex::under_bases(const std::string& name,
                                            const std::vector<fs::path>& bases) const {
  for (const fs::path& base : bases) {
    const fs::path path = (absolute(base) / name).lexically_normal();
    if (Matches found = lookup(path); !found.empty()) return found;
    // It may be a listed image by way of a link, or a file that is not listed.
    if (std::error_code unusable; is_regular_file(base / name, unusable))
      return {canonical((base / name).parent_path()) / path.filename()};
  }
  return {};
}

ImageIndex::Match ImageIndex::by_tail(const std::string& name) const {
  Match match{.name = name, .tail = name.starts_with("./") ? 2U : name.starts_with('/') ? 1U : 0U};
  const std::size_t start = match.tail;
  while ((match.files = lookup(name.substr(match.tail))).empty()) {
    if ((match.tail = name.find('/', match.tail) + 1) == 0) return {};
  }
  if (match.files.size() > 1) return match;
  const fs::path below = match.files.begin()->lexically_relative(folder_),
                 parent = name.substr(0, match.tail - (match.tail > 0 ? 1 : 0));
  const auto parts =
      std::count(name.begin() + static_cast<std::ptrdiff_t>(match.tail), name.end(), '/') + 1;
  match.is_placed = std::distance(below.begin(), below.end()) == parts;
  if (match.tail == start) return match;
  // The name puts the file in another folder that is here, or only the last part of a local path
  // fits.
  std::error_code unusable;
  const bool is_elsewhere =
      folder_names_.contains(composed(parent.filename())) ||
      (parts == 1 && !match.is_placed && (!is_whole_path(name) || is_directory(parent, unusable)));
  return is_elsewhere ? Match{} : match;
}

ImageIndex::Match ImageIndex::match(const std::string& name,
                                    const std::vector<fs::path>& bases) const {
  const std::vector<std::string> spellings = spellings_of(name);
  for (const std::string& spelling : spellings) {
    Matches found = under_bases(spelling, bases);
    if (found.empty()) continue;
    const std::string below = found.begin()->lexically_relative(folder_);
    const bool has_root = spelling.starts_with('/') && spelling.ends_with("/" + below);
    return {std::move(found), spelling, has_root ? spelling.size() - below.size() : 0,
            has_root || !spelling.starts_with('/'), true};
  }
  Match best;
  const auto parts = [](const Match& of) {
    return of.files.empty() ? 0 : 1 + std::ranges::count(of.name.substr(of.tail), '/');
  };
  for (const std::string& spelling : spellings) {
    if (Match found = by_tail(spelling); parts(found) > parts(best)) best = std::move(found);
  }
  return best;
}

bool ImageIndex::fits(const std::string& name, const std::vector<fs::path>& bases) const {
  return !match(name, bases).files.empty();
}

std::vector<ImageIndex::Found> ImageIndex::find(const std::vector<std::string>& names,
                                                const std::vector<fs::path>& bases) const {
  std::vector<Match> matches;
  std::set<std::string> roots;  // what stands for the folder in the table's paths
  for (const std::string& name : names) {
    const Match& one = matches.emplace_back(name.empty() ? Match{} : match(name, bases));
    if (one.is_placed) roots.insert(one.name.substr(0, one.tail));
  }
  const auto belongs_elsewhere = [&](const Match& one) {
    for (std::size_t at = 0; !one.is_certain && at <= one.tail; ++at) {
      const bool may_be_root = at == 0 ? !is_whole_path(one.name) : one.name[at - 1] == '/';
      if (may_be_root && (at < one.tail || !one.is_placed) &&
          roots.contains(one.name.substr(0, at)))
        return true;
    }
    return false;
  };
  std::vector<Found> all(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Matches& files = matches[i].files;
    if (files.size() > 1) {
      all[i].problem = fmt::format(
          "'{}' could be {}{}; give its whole path", names[i],
          list_of({files.begin(), std::next(files.begin(), std::min<int>(files.size(), 3))}),
          files.size() > 3 ? " or others" : "");
    } else if (files.empty() || belongs_elsewhere(matches[i])) {
      all[i].problem = fmt::format(
          "'{}' names no file under {}, or beside the table{}", names[i], folder_.string(),
          files.empty()
              ? ""
              : fmt::format("; it is missing, and {} is only a namesake", files.begin()->string()));
    } else {
      all[i].path = *files.begin();
    }
  }
  return all;
}

}  // namespace parsimony
