#include "datasets/defect_layout.h"

#include <algorithm>
#include <set>

#include "datasets/files/input.h"
#include "datasets/folder_tree.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

const FolderTree* subtree(const FolderTree* tree, const std::string& name) {
  if (!tree) return nullptr;
  const auto found = std::ranges::find(tree->folders, name,
                                       [](const FolderTree& one) { return folded(one.name()); });
  return found == tree->folders.end() ? nullptr : &*found;
}

const FolderTree* good_subtree(const FolderTree* tree) {
  return subtree(tree, "good") ? subtree(tree, "good") : subtree(tree, "ok");
}

void refuse_defective_folders(const FolderTree& tree) {
  static const std::set<std::string> names = {"abnormal", "anomalous", "anomaly", "bad",
                                              "defect",   "defective", "defects", "faulty",
                                              "ng",       "nok",       "reject"};
  for (const FolderTree& one : tree.folders) {
    if (names.contains(folded(one.name())))
      fail(
          "{}: by its name it holds defective images, and all under {} would be learnt as good; "
          "give --data a folder of good images alone",
          one.path.string(), tree.path.string());
    refuse_defective_folders(one);
  }
}

// Some sets keep the mask of NAME.jpg beside it, as NAME.png.
std::vector<ImageFile> refusing_masks(std::vector<ImageFile> files) {
  std::set<fs::path> paths;
  for (const ImageFile& file : files) paths.insert(file.path);
  std::vector<fs::path> twins;
  for (const fs::path& path : paths) {
    const fs::path twin = fs::path(path).replace_extension(".png");
    if (twin != path && paths.contains(twin)) twins.push_back(twin);
  }
  if (!twins.empty() && 4 * twins.size() >= files.size())
    fail(
        "{}: each is named after an image beside it, as masks are. Move masks to masks/KIND/, or "
        "rename these",
        list_of(twins));
  return files;
}

bool holds_masks(const FolderTree& tree) {
  return folded(tree.name()) == "ground_truth" || folded(tree.name()) == "masks";
}

FolderTree scan_set(const fs::path& folder) {
  if (!is_directory(folder)) fail("{}: no such folder", folder.string());
  return FolderTree::scan(canonical(folder));
}

}  // namespace

std::vector<ImageFile> good_images_in(const fs::path& folder, std::vector<std::string>& notes) {
  const FolderTree root = scan_set(folder);
  notes = root.notes();
  const FolderTree* const train = subtree(&root, "train");
  const FolderTree* good = good_subtree(train ? train : &root);
  if (!good && !train && (subtree(&root, "test") || std::ranges::any_of(root.folders, holds_masks)))
    fail("{}: has test images or masks, and no train/ or good/ to learn from", folder.string());
  if (!good) good = train ? train : &root;
  refuse_defective_folders(*good);
  const bool is_tested = has_test_images(folder);
  std::vector<fs::path> unused;
  for (const FolderTree* tree : {&root, train}) {
    if (!tree || tree == good) continue;
    unused.insert(unused.end(), tree->images.begin(), tree->images.end());
    for (const FolderTree& one : tree->folders) {
      if (&one != good && &one != train && !holds_masks(one) &&
          !(is_tested && &one == subtree(&root, "test")))
        unused.push_back(one.path);
    }
  }
  notes.push_back("good images: all under " + good->path.string());
  if (!unused.empty()) notes.push_back("not used, being outside that: " + list_of(unused));
  return refusing_masks(without_links(good->all_images()));
}

fs::path DefectTestSet::mask_of(const ImageFile& file) const {
  for (const fs::path& folder : mask_folders) {
    for (const char* ending : {"_mask.png", ".png"}) {
      fs::path mask = folder / kinds[file.label] / (file.path.stem().string() + ending);
      if (exists(mask)) return mask;
    }
  }
  return {};
}

bool has_test_images(const fs::path& folder) {
  const FolderTree root = scan_set(folder);
  return good_subtree(subtree(&root, "test")) != nullptr;
}

DefectTestSet test_images_in(const fs::path& folder) {
  const FolderTree root = scan_set(folder);
  const FolderTree& test = subtree(&root, "test") ? *subtree(&root, "test") : root;
  const FolderTree* const good = good_subtree(&test);
  if (!good)
    fail(
        "{}: has no folder good/ of images. Put the good test images there, and the defective "
        "ones in other folders beside it",
        test.path.string());
  DefectTestSet set{.files = refusing_masks(good->all_images(DefectTestSet::good)),
                    .notes = root.notes()};
  for (const FolderTree& one : test.folders) {
    if (&one == good || holds_masks(one) || &one == subtree(&root, "train")) continue;
    std::ranges::move(refusing_masks(one.all_images(static_cast<int>(set.kinds.size()))),
                      std::back_inserter(set.files));
    set.kinds.push_back(one.path.filename());
  }
  for (const fs::path& place : {test.path, test.path.parent_path()})
    set.mask_folders.insert(set.mask_folders.end(), {place / "ground_truth", place / "masks"});
  if (!test.images.empty())
    set.notes.push_back("not used, being in no folder: " + list_of(test.images));
  return set;
}

}  // namespace parsimony
