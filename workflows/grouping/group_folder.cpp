#include "workflows/grouping/group_folder.h"

#include "datasets/files/input.h"
#include "engine/files/atomic_file.h"
#include "workflows/grouping/group_page.h"
#include "workflows/runs/run_folder.h"

namespace parsimony {
namespace {

struct GroupTable {
  const char *name, *heading;
};
constexpr GroupTable groups_table{"groups.csv", "path,group,distance\n"},
    duplicates_table{"duplicates.csv", "path,duplicate_of,distance\n"},
    contradicted_table{"contradicted.csv", "path,label,neighbours_label\n"};

double rounded(float distance) { return std::round(1e4 * distance) / 1e4; }

}  // namespace

void GroupFolder::check() const {
  RunFolder{path}.check_writable();
  const auto expect = [](const std::filesystem::path& file, const char* mark) {
    if (exists(file) &&
        naming(file, [&] { return read_start(file, 4096); }).find(mark) == std::string::npos)
      throw Error(
          "{} is not as this command wrote it, and would be replaced; move it, or use "
          "another --out",
          file.string());
  };
  for (const GroupTable& table : {groups_table, duplicates_table, contradicted_table})
    expect(path / table.name, table.heading);
  expect(page(), ": Parsimony groups</title>");
}

void GroupFolder::write(const Grouping& found, const std::vector<int>& answered) const {
  const auto cell = [&](int image) { return csv_path(found.path_of(image)); };
  std::string groups = groups_table.heading, duplicates = duplicates_table.heading,
              contradicted = contradicted_table.heading, ask = csv_line({"path", "label"});
  for (int i = 0; i < found.images.count(); ++i)
    groups += csv_line({cell(i), found.group_of[i], rounded(found.distances[i])});
  for (const std::vector<Grouping::Copy>& set : found.duplicates) {
    for (const auto& [image, distance] : std::span(set).subspan(1))
      duplicates += csv_line({cell(image), cell(set[0].image), rounded(distance)});
  }
  for (const auto& [image, rival] : found.contradictions)
    contradicted += csv_line({cell(image), found.label_of(image), found.classes[rival]});
  for (const std::vector<int>* images : {&found.questions, &answered}) {
    for (const int image : *images) ask += csv_line({cell(image), found.label_of(image)});
  }
  const std::string html = group_page(found, weakly_canonical(absolute(path)));

  create_directories(path);
  // A spreadsheet may have more in it than the labels.
  for (int number = 1; !answered.empty() && read_bytes(questions()) != ask; ++number) {
    const std::filesystem::path copy = path / fmt::format("ask-{}.csv", number);
    if (copy_file(questions(), copy, std::filesystem::copy_options::skip_existing)) break;
  }
  write_atomically(path / groups_table.name, groups);
  write_atomically(path / duplicates_table.name, duplicates);
  if (!found.classes.empty() || exists(path / contradicted_table.name))
    write_atomically(path / contradicted_table.name, contradicted);
  write_atomically(questions(), ask);
  write_atomically(page(), html);
}

}  // namespace parsimony
