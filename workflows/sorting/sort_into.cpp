#include "workflows/sorting/sort_into.h"

#include <glib.h>
#include <unistd.h>

#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/image_files.h"
#include "engine/files/atomic_file.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr const char* unknown_folder = "unknown";

// With room for a number and a suffix in the 255 bytes that a name may have.
std::string shortened_name(std::string name) {
  constexpr std::size_t most = 230;
  if (name.size() > most)
    name.resize(g_utf8_find_prev_char(name.data(), &name[most + 1]) - name.data());
  return name;
}

// Windows's rules are the strictest, and sorted folders travel.
std::string plain_name(const std::string& label) {
  std::string name = shortened_name(display_name(label));
  for (char& c : name) {
    if (g_ascii_iscntrl(c) || std::string_view(R"(/\:*?"<>|)").find(c) != std::string::npos)
      c = '_';
  }
  for (std::size_t i = 0; i < name.size() && name[i] == '.'; ++i) name[i] = '_';
  if (name.empty() || name.back() == '.' || name.back() == ' ') name += '_';
  return name;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return *weakly_canonical(absolute(path))
              .lexically_relative(weakly_canonical(absolute(folder)))
              .begin() != "..";
}

fs::path nearest_that_exists(const fs::path& path) {
  fs::path nearest = absolute(path);
  while (access(nearest.c_str(), F_OK) != 0) nearest = nearest.parent_path();
  return nearest;
}

// How many copies of these images each folder of the target has.
using CopiesThere = std::map<ContentHash, std::map<std::string, int>>;
CopiesThere copies_in(const fs::path& target, const std::vector<ImageFile>& files) {
  std::set<std::uintmax_t> sizes;
  std::set<fs::path> originals;
  for (const ImageFile& file : files)
    sizes.insert(file_size(file.path)), originals.insert(canonical(file.path));
  std::vector<ImageFile> found;
  for (const fs::path& folder :
       is_directory(target) ? subfolders(target) : std::vector<fs::path>()) {
    for (const fs::directory_entry& entry :
         fs::directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
      if (entry.is_regular_file() && !entry.is_symlink() && sizes.contains(entry.file_size()) &&
          !is_clutter(entry.path()) && !originals.contains(canonical(entry.path())))
        found.push_back({entry.path()});
    }
  }
  std::vector<std::string> unreadable;
  hash_files(found, {}, unreadable);
  CopiesThere copies;
  for (const ImageFile& file : found) ++copies[file.hash][file.path.parent_path().filename()];
  return copies;
}

class Copier {
 public:
  Copier(const Sorting& sorting, const std::vector<std::string>& classes)
      : sorting_(sorting), names_(folder_names(classes)) {
    names_.insert(names_.begin(), unknown_folder);
  }

  const std::string& folder_of(const ImageFile& file) const { return names_.at(file.label + 1); }

  // Nothing may be moved, so an image whose class has changed would be in two folders.
  std::vector<ImageFile> still_to_copy(const std::vector<ImageFile>& files) const {
    CopiesThere there = copies_in(sorting_.target, files);
    std::set<std::pair<ContentHash, std::string>> wanted;
    for (const ImageFile& file : files) wanted.emplace(file.hash, folder_of(file));
    std::vector<ImageFile> missing;
    for (const ImageFile& file : files) {
      for (const auto& [folder, count] : there[file.hash]) {
        if (!wanted.contains({file.hash, folder}))
          throw Error(
              "{} already has {} in {}/, and it now belongs in {}/. Sorting moves nothing, so give "
              "--sort-into a new folder",
              sorting_.target.string(), file.path.filename().string(), folder, folder_of(file));
      }
      if (there[file.hash][folder_of(file)]-- <= 0) missing.push_back(file);
    }
    return missing;
  }

  void check_room(const std::vector<ImageFile>& files) const {
    std::uintmax_t bytes = 0;
    std::set<fs::path> folders;
    for (const ImageFile& file : files)
      bytes += file_size(file.path), folders.insert(sorting_.target / folder_of(file));
    for (const fs::path& folder : folders) {
      if (is_symlink(folder) || (exists(folder) && !is_directory(folder)))
        throw Error("{} is in the way: it is not a plain folder", folder.string());
      Sorting{folder, sorting_.sources}.check();
    }
    if (const fs::space_info room = space(nearest_that_exists(sorting_.target));
        room.capacity > 0 && room.available < bytes)
      throw Error(
          "the copies need {:.1f} MB, and the disk of {} has {:.1f} MB of space left; nothing was "
          "copied",
          bytes / 1e6, sorting_.target.string(), room.available / 1e6);
  }

  void copy(const ImageFile& file) {
    const std::string bytes = read_bytes(file.path);
    if (ContentHash::of(bytes) != file.hash)
      throw Error("{} has changed since it was looked at", file.path.string());
    const fs::path folder = sorting_.target / folder_of(file);
    create_directories(folder);
    AtomicFile copy(folder / file.path.filename());
    copy.write(bytes);
    fs::path name;
    do name = next_name(folder / file.path.filename());
    while (!copy.commit_as_new(name));
    std::error_code unsupported;
    permissions(name, status(file.path).permissions() & ~(fs::perms::set_uid | fs::perms::set_gid),
                unsupported);
    last_write_time(name, last_write_time(file.path), unsupported);
  }

 private:
  // 1.jpg, 1-2.jpg, 1-3.jpg and so on.
  fs::path next_name(const fs::path& path) {
    const int number = ++tries_[path];
    return number == 1 ? path
                       : path.parent_path() / fmt::format("{}-{}{}", shortened_name(path.stem()),
                                                          number, path.extension().string());
  }

  const Sorting& sorting_;
  std::vector<std::string> names_;
  std::map<fs::path, int> tries_;
};

}  // namespace

std::vector<std::string> folder_names(const std::vector<std::string>& classes) {
  // In an order that does not depend on that of the classes, with the names that need no change
  // first.
  std::set<std::tuple<bool, std::string, std::size_t>> in_order;
  for (std::size_t i = 0; i < classes.size(); ++i)
    in_order.emplace(plain_name(classes[i]) != classes[i], classes[i], i);
  std::set<std::string> taken = {unknown_folder};
  std::vector<std::string> names(classes.size());
  for (const auto& [is_changed, label, i] : in_order) {
    names[i] = plain_name(label);
    for (int number = 2; !taken.insert(folded(names[i])).second; ++number)
      names[i] = fmt::format("{}-{}", plain_name(label), number);
  }
  return names;
}

void Sorting::check() const {
  const fs::path nearest = nearest_that_exists(target);
  if (!is_directory(nearest) || access(nearest.c_str(), W_OK | X_OK) != 0)
    throw Error("--sort-into {}: {} is not a folder that you may write to", target.string(),
                nearest.string());
  for (const std::string& source : sources) {
    if (fs::is_directory(source) && is_within(target, source))
      throw UsageError(
          "--sort-into: {} lies in {}, where its copies would be taken for more images; give a "
          "folder outside it",
          target.string(), source);
  }
}

void Sorting::copy(std::vector<ImageFile> files, const std::vector<std::string>& classes) const {
  for (const ImageFile& file : files) {
    if (!exists(file.path)) throw Error("{} has gone since it was looked at", file.path.string());
  }
  files = without_links(std::move(files));
  Copier copier(*this, classes);
  const std::vector<ImageFile> missing = copier.still_to_copy(files);
  copier.check_room(missing);
  Stage stage("sorting", true);
  for (std::int64_t done = 0; done < std::ssize(missing); ++done) {
    stage.reach(done, std::ssize(missing));
    try {
      copier.copy(missing[done]);
    } catch (const std::runtime_error& error) {
      std::error_code not_empty;
      remove(target / copier.folder_of(missing[done]), not_empty);
      throw Error("{}. The {} so far are whole, and the same command goes on", error.what(),
                  counted(done, "copied image"));
    }
  }
  std::set<std::string> folders;
  for (const ImageFile& file : files) {
    if (folders.insert(copier.folder_of(file)).second && file.label >= 0 &&
        copier.folder_of(file) != classes[file.label])
      note("the folder of '{}' is {}", classes[file.label], copier.folder_of(file));
  }
  note("sorted: {} in {} of {}{}", counted(files.size(), "image"),
       counted(folders.size(), "folder"), target.string(),
       missing.size() < files.size()
           ? fmt::format("; {} were there already", files.size() - missing.size())
           : "");
}

}  // namespace parsimony
