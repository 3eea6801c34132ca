#include "datasets/folder_layout.h"

#include <algorithm>
#include <map>
#include <regex>

#include "datasets/files/input.h"
#include "datasets/folder_tree.h"

namespace parsimony {
namespace fs = std::filesystem;

Role role_named(const std::string& folder) {
  const auto word = [](const std::string& stems) {
    return std::regex("(^|[^a-z])(" + stems + ")(sets?|data(set)?|images|imgs|dir)?($|[^a-z])",
                      std::regex::icase);
  };
  static const std::pair<Role, std::regex> words[] = {
      {Role::train, word("train|training")},
      {Role::validation, word("val|valid|validate|validation|dev")},
      {Role::test, word("test|testing|eval|evaluation|holdout")},
      {Role::unlabelled, word("pred|predict|predictions?|unlabell?ed|inference")}};
  static const std::regex hump("([a-z])([A-Z])");
  const std::string name = std::regex_replace(folder, hump, "$1 $2");
  for (const auto& [role, pattern] : words) {
    if (std::regex_search(name, pattern)) return role;
  }
  return Role::none;
}

namespace {

bool means_unlabelled(const std::string& name) {
  static const std::regex word("_*unlabell?ed([-_ ]?(images|data))?", std::regex::icase);
  return std::regex_match(name, word);
}

using Folders = std::vector<const FolderTree*>;

Role role_of(const FolderTree& folder) { return role_named(folder.name()); }

Folders with_role(const FolderTree& parent, Role role) {
  Folders found;
  for (const FolderTree& folder : parent.folders) {
    if (role_of(folder) == role) found.push_back(&folder);
  }
  // Beside train/, a train_augmented/ is only a lookalike.
  static const std::regex plain("train(ing)?|test(ing)?|val(id|idation)?", std::regex::icase);
  Folders plainly_named;
  std::ranges::copy_if(found, std::back_inserter(plainly_named), [](const FolderTree* folder) {
    return std::regex_match(folder->name(), plain);
  });
  return role == Role::none || plainly_named.empty() ? found : plainly_named;
}

class LayoutFinder {
 public:
  LayoutFinder(const FolderTree& tree, bool verbatim) : tree_(tree), verbatim_(verbatim) {}

  FolderLayout find() {
    const FolderTree& root = unwrapped(tree_);
    if (has_splits(root)) {
      take_splits(root);
    } else if (root.folders.size() > 1 && std::ranges::all_of(root.folders, is_split_by_itself)) {
      take_classes_with_splits(root);
    } else {
      take_classes(root);
    }
    // Two spellings of a name need not be neighbours.
    std::ranges::stable_sort(layout_.train, {}, &ImageFile::label);
    describe();
    return std::move(layout_);
  }

 private:
  // Archives often unpack as x_train/x_train/.
  const FolderTree& unwrapped(const FolderTree& folder) const {
    const bool wraps = folder.folders.size() == 1 && !folder.folders[0].folders.empty() &&
                       !labels_.contains(composed(folder.folders[0].name()));
    return wraps ? unwrapped(folder.folders[0]) : folder;
  }
  bool holds_classes(const FolderTree* folder) const {
    return unwrapped(*folder).folders.size() > 1;
  }

  static bool is_split_by_itself(const FolderTree& folder) {
    return folder.folders.size() > 1 && with_role(folder, Role::none).empty() &&
           with_role(folder, Role::train).size() == 1;
  }

  bool has_splits(const FolderTree& root) const {
    const Folders train = with_role(root, Role::train), others = with_role(root, Role::none);
    const bool holds_out =
        !with_role(root, Role::test).empty() || !with_role(root, Role::validation).empty();
    const bool by_class =
        std::ranges::any_of(train, [&](auto* folder) { return holds_classes(folder); });
    if (!by_class && holds_out && others.empty()) {
      fail(
          "{}: its folders are named as splits, but there is no training folder with one folder "
          "per class in it",
          root.path.string());
    }
    if (!by_class || (train.size() > 1 && !holds_out)) return false;
    if (train.size() > 1)
      fail(
          "{}: both {} and {} could be the training images; give one as --data, or rename the "
          "other",
          root.path.string(), train[0]->name(), train[1]->name());
    if (holds_out || others.empty()) return true;
    fail(
        "{}: '{}' could be the training images or a class beside '{}'. Give --data {}, or if it "
        "is a class, rename it or put its images directly in it",
        root.path.string(), train[0]->name(), others[0]->name(), train[0]->path.string());
  }

  void take_splits(const FolderTree& root) {
    layout_.has_splits = true;
    for (const Role role : {Role::train, Role::test, Role::validation}) {
      for (const FolderTree* folder : with_role(root, role)) {
        if (!sources_.contains(role)) take(unwrapped(*folder), role);
      }
    }
  }

  // A folder that is named as a split is one if it repeats the classes beside it.
  bool is_held_out_beside(const FolderTree& folder, const FolderTree& root) const {
    const Role role = role_of(folder);
    const auto is_a_class = [&](const FolderTree& inner) {
      return std::ranges::any_of(root.folders, [&](const FolderTree& other) {
        return &other != &folder && composed(other.name()) == composed(inner.name());
      });
    };
    return (role == Role::test || role == Role::validation) &&
           (std::ranges::any_of(folder.folders, is_a_class) ||
            std::ranges::any_of(unwrapped(folder).folders, is_a_class));
  }

  void take_classes(const FolderTree& root) {
    static const std::regex suspect("test(ing)?|val(id|idation)?|eval", std::regex::icase);
    Folders held_out;
    for (const FolderTree& folder : root.folders) {
      if (is_held_out_beside(folder, root)) {
        held_out.push_back(&folder);
        continue;
      }
      add(folder.name(), folder, Role::train);
      sources_[Role::train] = root.path;
      if (std::regex_match(folder.name(), suspect) && !verbatim_)
        fail(
            "{}: could be held-out images or a class. Give it a folder for each class, or move it "
            "out; if it is a class, rename it or give --labels",
            folder.path.string());
    }
    layout_.has_splits = !held_out.empty();
    for (const FolderTree* folder : held_out) {
      if (!sources_.contains(role_of(*folder))) take(unwrapped(*folder), role_of(*folder));
    }
  }

  void take_classes_with_splits(const FolderTree& root) {
    layout_.has_splits = true;
    for (const FolderTree& of_class : root.folders) {
      for (const Role role : {Role::train, Role::test, Role::validation}) {
        const Folders found = with_role(of_class, role);
        if (found.empty()) continue;
        add(of_class.name(), *found[0], role);
        sources_[role] = root.path / "*" / found[0]->name();
      }
    }
  }

  // A held-out folder such as test/images/ has no labels, and is left out.
  void take(const FolderTree& split, Role role) {
    const bool unlabelled = role != Role::train && split.folders.size() == 1 &&
                            !labels_.contains(composed(split.folders[0].name()));
    if (unlabelled || split.folders.empty()) return;
    for (const FolderTree& folder : split.folders) add(folder.name(), folder, role);
    sources_[role] = split.path;
  }

  // Labels are matched by name, and only the training images may bring new ones.
  void add(const std::string& name, const FolderTree& folder, Role role) {
    if (means_unlabelled(name) && !verbatim_) return;
    if (!labels_.contains(composed(name))) {
      if (role != Role::train) fail("{}: this class has no training images", folder.path.string());
      if (labels_.size() == max_classes)
        fail("{}: has more than the limit of {} classes", tree_.path.string(), max_classes);
      labels_.emplace(composed(name), layout_.classes.size());
      layout_.classes.push_back(name);
    }
    auto& files = role == Role::train  ? layout_.train
                  : role == Role::test ? layout_.test
                                       : layout_.validation;
    std::ranges::move(folder.all_images(labels_.at(composed(name))), std::back_inserter(files));
    taken_.push_back(&folder);
  }

  void describe() {
    if (layout_.test.empty() && !layout_.validation.empty()) {
      std::swap(layout_.test, layout_.validation);
      sources_[Role::test] = sources_.extract(Role::validation).mapped();
    }
    for (const auto& [role, path] : sources_) {
      layout_.notes.push_back(fmt::format("{} images: {}",
                                          role == Role::train  ? "training"
                                          : role == Role::test ? "test"
                                                               : "validation",
                                          path.string()));
    }
    std::ranges::sort(taken_);
    note_unused(tree_);
    std::ranges::copy(tree_.notes(), std::back_inserter(layout_.notes));
  }

  bool uses_any_of(const FolderTree& folder) const {
    return std::ranges::binary_search(taken_, &folder) ||
           std::ranges::any_of(folder.folders,
                               [&](const FolderTree& inner) { return uses_any_of(inner); });
  }

  void note_unused(const FolderTree& folder) {
    if (std::ranges::binary_search(taken_, &folder)) return;
    if (!uses_any_of(folder)) {
      return layout_.notes.push_back(fmt::format(
          "not used, {}: {} ({} images)",
          means_unlabelled(folder.name()) ? "having no labels" : "being no labelled split",
          folder.path.string(), folder.all_images().size()));
    }
    if (!folder.images.empty())
      layout_.notes.push_back("not used, being in no class folder: " + list_of(folder.images, 20));
    for (const FolderTree& inner : folder.folders) note_unused(inner);
  }

  const FolderTree& tree_;
  bool verbatim_;
  FolderLayout layout_;
  std::map<std::string, int> labels_;
  std::map<Role, fs::path> sources_;
  Folders taken_;
};

}  // namespace

FolderLayout find_layout(const fs::path& folder, const Listing& listing) {
  if (listing.layout) return listing.layout(folder);
  const FolderTree tree = FolderTree::scan(folder, listing);
  return LayoutFinder(tree, listing.verbatim).find();
}

}  // namespace parsimony
