#include "workflows/grouping/group_folder.h"

#include "datasets/files/input.h"
#include "engine/files/atomic_file.h"
#include "engine/files/hash.h"
#include "workflows/grouping/group_page.h"
#include "workflows/runs/earlier_groups.h"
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
    std::string start = exists(file) ? naming(file, [&] { return read_start(file, 4096); }) : mark;
    std::erase(start, '\r');
    if (start.find(mark) == std::string::npos)
      throw Error(
          "{} is not as this command wrote it, and would be replaced; move it, or use "
          "another --out",
          file.string());
  };
  for (const GroupTable& table : {groups_table, duplicates_table, contradicted_table})
    expect(path / table.name, table.heading);
  expect(path / "absent.csv", "fingerprint");
  expect(page(), ": Parsimony groups</title>");
}

void GroupFolder::write(const Grouping& found, const std::function<Answers()>& read_answers,
                        const std::vector<std::string>& inputs) const {
  const auto cell = [&](int image) { return csv_path(found.path_of(image)); };
  std::string groups = groups_table.heading, duplicates = duplicates_table.heading,
              contradicted = contradicted_table.heading;
  for (int i = 0; i < found.images.count(); ++i)
    groups += csv_line({cell(i), found.group_of[i], rounded(found.distances[i])});
  for (const std::vector<Grouping::Copy>& set : found.duplicates) {
    for (const auto& [image, distance] : std::span(set).subspan(1))
      duplicates += csv_line({cell(image), cell(set[0].image), rounded(distance)});
  }
  for (const auto& [image, rival] : found.contradictions)
    contradicted += csv_line({cell(image), found.label_of(image), found.classes[rival]});
  std::vector<ImageFile> questions;
  for (const int image : found.questions) questions.push_back(found.images.files[image]);

  // The id outlasts a move of the folder, and is found again if the folder is made anew.
  const std::filesystem::path notes = path / page_notes_file;
  Json state = exists(notes) ? read_json(notes) : Json::object();
  state.emplace(
      "id", fmt::format("{:016x}", stable_hash(weakly_canonical(absolute(path) / "x").native())));
  create_directories(path);
  const std::string html = group_page(found, state, path);

  read_answers().write(questions, found.drawn_at_random.size());
  write_fingerprints(path, found.folder, found.images.files);
  const auto replace = [&](const char* name, std::string lines) {
    const std::filesystem::path file = path / name;
    const std::string text = csv_file(std::move(lines)),
                      before = exists(file) ? read_bytes(file) : text;
    const bool is_input = std::ranges::any_of(inputs, [&](const std::string& input) {
      return weakly_canonical(std::filesystem::absolute(input)) == weakly_canonical(absolute(file));
    });
    if (before != text && (is_input || state[name] != stable_hash(before)))
      note("{} may have your work in it, and is kept as {}", file.string(),
           keep_copy_of(file).filename().string());
    write_atomically(file, text);
    state[name] = stable_hash(text);
  };
  replace(groups_table.name, groups);
  replace(duplicates_table.name, duplicates);
  if (!found.classes.empty() || exists(path / contradicted_table.name))
    replace(contradicted_table.name, contradicted);
  write_atomically(notes, to_text(state));
  write_atomically(page(), html);
}

}  // namespace parsimony
