#include "datasets/folder_tree.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "datasets/decode/picture.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

bool is_image_name(const fs::path& path) {
  // Formats that are not read count too: an error is better than training without them.
  static const std::set<std::string> extensions = {
      ".jpg",  ".jpeg", ".jpe",  ".jfif", ".jif",  ".jfi", ".pjpeg", ".pjp", ".png",
      ".apng", ".bmp",  ".dib",  ".gif",  ".tga",  ".pnm", ".ppm",   ".pgm", ".pbm",
      ".webp", ".tif",  ".tiff", ".heic", ".heif", ".hif", ".avif",  ".jxl", ".jp2"};
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  return extensions.contains(extension);
}

bool starts_like_an_image(const fs::path& path) {
  std::string start(32, '\0');
  start.resize(
      std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  return !image_format_of(start).empty();
}

void fill(FolderTree& tree, FolderTree& root, const Listing& listing, std::vector<fs::path> above) {
  above.push_back(canonical(tree.path));
  std::vector<fs::directory_entry> entries(fs::directory_iterator(tree.path), {});
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    if (is_clutter(entry.path())) continue;
    std::error_code leads_nowhere;
    if (entry.is_directory(leads_nowhere)) {
      if (is_system_folder(entry.path()) && !listing.verbatim) continue;
      if (!may_be_listed(entry.path())) {
        root.unreadable.push_back(entry.path());
        continue;
      }
      const fs::path real = canonical(entry.path());
      if (std::ranges::any_of(above, [&](const fs::path& outer) {
            return std::ranges::mismatch(real, outer).in1 == real.end();
          })) {
        root.bad_links.push_back(entry.path());
        continue;
      }
      FolderTree inner{entry.path()};
      fill(inner, root, listing, above);
      inner.images.empty() && inner.folders.empty() ? root.empty_folders.push_back(inner.path)
                                                    : tree.folders.push_back(std::move(inner));
    } else if (is_image_name(entry.path())) {
      tree.images.push_back(entry.path());
    } else if (!entry.exists(leads_nowhere)) {
      root.bad_links.push_back(entry.path());
    } else if (entry.is_regular_file(leads_nowhere) && starts_like_an_image(entry.path())) {
      root.misnamed.push_back(entry.path());
    }
  }
}

void gather(const FolderTree& tree, int label, std::vector<ImageFile>& files) {
  for (const fs::path& path : tree.images) files.push_back({path, label});
  for (const FolderTree& inner : tree.folders) gather(inner, label, files);
}

}  // namespace

FolderTree FolderTree::scan(const fs::path& folder, const Listing& listing) {
  if (!may_be_listed(folder)) fail("{}: cannot be read: {}", folder.string(), std::strerror(errno));
  FolderTree root{folder};
  fill(root, root, listing, {});
  return root;
}

std::string FolderTree::name() const { return display_name(path.filename()); }

std::vector<ImageFile> FolderTree::all_images(int label) const {
  std::vector<ImageFile> files;
  gather(*this, label, files);
  if (!folders.empty()) std::ranges::sort(files, {}, &ImageFile::path);
  return files;
}

std::vector<std::string> FolderTree::notes() const {
  std::vector<std::string> lines;
  const auto add = [&](const char* why, const std::vector<fs::path>& paths) {
    if (!paths.empty()) lines.push_back(fmt::format("not used, {}: {}", why, list_of(paths, 20)));
  };
  add("for want of an image's suffix", misnamed);
  add("as links that lead nowhere or in a circle", bad_links);
  add("as folders without images", empty_folders);
  add("as folders that we have no permission to read", unreadable);
  return lines;
}

std::vector<ImageFile> without_links(std::vector<ImageFile> files) {
  const auto is_direct = [](const ImageFile& file) {
    std::error_code gone;
    return canonical(file.path, gone) == file.path;
  };
  std::map<std::pair<dev_t, ino_t>, std::size_t> places;
  std::vector<ImageFile> distinct;
  for (ImageFile& file : files) {
    struct stat status {};
    const bool is_found = stat(file.path.c_str(), &status) == 0 && status.st_ino != 0;
    const std::size_t place =
        is_found ? places.try_emplace({status.st_dev, status.st_ino}, distinct.size()).first->second
                 : distinct.size();
    if (place == distinct.size()) {
      distinct.push_back(std::move(file));
    } else if (is_direct(file) && !is_direct(distinct[place])) {
      distinct[place] = std::move(file);
    }
  }
  std::ranges::sort(distinct, {}, &ImageFile::path);
  return distinct;
}

}  // namespace parsimony
