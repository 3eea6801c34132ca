// A user's own images: one folder per class, or a table of labels.
#include <utility>

#include "datasets/files/input.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "datasets/label_table.h"

namespace parsimony {
namespace fs = std::filesystem;

Dataset read_class_folders(const fs::path& folder, const ReadOptions& options) {
  const TableOptions reading{
      .kind = options.labels_are_partial ? TableKind::partial : TableKind::whole,
      .encoding = options.encoding,
      .listing = options.listing};
  const std::vector<std::string> tables =
      options.labels.empty() ? tables_in(folder, reading) : options.labels;
  const bool by_table = !tables.empty();
  FolderLayout layout =
      by_table ? layout_by_tables(folder, tables, reading) : find_layout(folder, options.listing);
  if (by_table && layout.classes.empty())
    fail("{}: has no labels yet; fill in its label column{}", tables[0],
         layout.notes.empty() ? "" : " (" + layout.notes[0] + ")");
  if (by_table && layout.classes.size() < 2)
    fail("{}: has only the label '{}', and a classifier needs two", tables[0], layout.classes[0]);
  if (layout.classes.size() < 2) {
    fail("{}: has images in one folder only, '{}'; give the folder that holds one folder per class",
         folder.string(), layout.classes.empty() ? folder.string() : layout.classes[0]);
  }
  if (by_table && options.labels.empty())
    layout.notes.push_back("labels from " + list_of({tables.begin(), tables.end()}));
  Dataset data{.format = by_table ? "table of labels" : "class folders",
               .classes = std::move(layout.classes),
               .notes = std::move(layout.notes)};
  decode_dataset(layout.train, layout.test, options, data, layout.validation);
  data.test_is_drawn = layout.test.empty();
  return data;
}

}  // namespace parsimony
