// A user's own images: one folder per class, or a table of labels.
#include <algorithm>
#include <numeric>
#include <utility>

#include "datasets/files/input.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "datasets/label_table.h"

namespace parsimony {
namespace fs = std::filesystem;

void draw_test_images(Dataset& data, std::uint64_t seed, double share) {
  Images& all = data.train;
  if (std::exchange(data.test_is_drawn, true)) {
    all.append(data.test);
    std::vector<int> as_listed(all.count());
    std::iota(as_listed.begin(), as_listed.end(), 0);
    std::ranges::sort(as_listed, {},
                      [&](int i) { return std::tie(all.labels[i], all.files[i].path); });
    all = all.select(as_listed);
  }
  if (share == 0) return void(data.test = all.select({}));
  const Partition split = stratified_split(all.labels, share, seed);
  data.test = all.select(split.held_out);
  all = all.select(split.kept);
}

static void drop_class_of_unlabelled(FolderLayout& layout) {
  const auto found = std::ranges::find_if(layout.classes, [](const std::string& name) {
    return folded(name) == "unlabelled" || folded(name) == "unlabeled";
  });
  if (found == layout.classes.end()) return;
  const auto label = found - layout.classes.begin();
  std::erase_if(layout.notes, [&](const std::string& line) {
    return line.find("a class called '" + *found + "'") != std::string::npos;
  });
  layout.classes.erase(found);
  for (std::vector<ImageFile>* files : {&layout.train, &layout.validation, &layout.test}) {
    std::erase_if(*files, [&](const ImageFile& file) { return file.label == label; });
    for (ImageFile& file : *files) file.label -= file.label > label ? 1 : 0;
  }
}

Dataset read_class_folders(const fs::path& folder, const ReadOptions& options) {
  const bool by_table = !options.labels.empty();
  const TableKind kind = options.labels_are_partial ? TableKind::partial : TableKind::whole;
  FolderLayout layout = by_table         ? layout_by_table(folder, options.labels,
                                                           {.kind = kind, .encoding = options.encoding})
                        : options.layout ? options.layout(folder)
                                         : find_layout(folder);
  if (!by_table && options.labels_are_partial) drop_class_of_unlabelled(layout);
  if (by_table && layout.classes.empty())
    fail("{}: has no labels yet; fill in its label column", options.labels.string());
  if (by_table && layout.classes.size() < 2)
    fail("{}: has only the label '{}', and a classifier needs two", options.labels.string(),
         layout.classes[0]);
  if (layout.classes.size() < 2) {
    fail("{}: has images in one folder only, '{}'; give the folder that holds one folder per class",
         folder.string(), layout.classes.empty() ? folder.string() : layout.classes[0]);
  }
  Dataset data{.format = by_table ? "table of labels" : "class folders",
               .classes = std::move(layout.classes),
               .notes = std::move(layout.notes)};
  decode_dataset(layout.train, layout.test, options, data, layout.validation);
  if (layout.test.empty()) draw_test_images(data, options.seed, options.test_share);
  return data;
}

}  // namespace parsimony
