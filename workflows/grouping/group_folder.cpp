#include "workflows/grouping/group_folder.h"

#include "datasets/files/input.h"
#include "datasets/files/npy.h"
#include "engine/files/atomic_file.h"
#include "engine/files/hash.h"
#include "engine/files/shared_bytes.h"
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
    contradicted_table{"contradicted.csv", "path,label,neighbours_label\n"},
    named_table{"named.csv", "path,label,confidence,unknown,source,fingerprint\n"};

double rounded(float distance) { return std::round(1e4 * distance) / 1e4; }

std::string named_lines(const Grouping& found) {
  std::string lines = named_table.heading;
  for (int i = 0; i < found.images.count(); ++i) {
    const auto [label, confidence] = found.guesses[i];
    const bool is_given = found.images.labels[i] >= 0;
    lines +=
        csv_line({csv_path(found.path_of(i)), label < 0 ? "" : found.classes[label],
                  is_given ? 1 : std::min(std::round(100 * confidence) / 100.0, 0.99), label < 0,
                  is_given ? "given" : "guessed", found.images.files[i].hash.fingerprint()});
  }
  return lines;
}

std::string npy_of(const Points& rows) {
  return npy_header({rows.count(), rows.dim})
      .append(reinterpret_cast<const char*>(rows.values.data()),
              std::span(rows.values).size_bytes());
}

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
                        const std::vector<std::string>& inputs, bool has_names) const {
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
  const auto replace = [&](const char* name, const std::string& text) {
    const std::filesystem::path file = path / name;
    const std::uint64_t now = stable_hash(text),
                        before = exists(file) && file_size(file) > 0
                                     ? stable_hash(SharedBytes::of_file(file))
                                     : now;
    const bool is_input = std::ranges::any_of(inputs, [&](const std::string& input) {
      return weakly_canonical(std::filesystem::absolute(input)) == weakly_canonical(absolute(file));
    });
    if (before != now && (is_input || state[name] != before))
      note("{} may have your work in it, and is kept as {}", file.string(),
           keep_copy_of(file).filename().string());
    write_atomically(file, text);
    state[name] = now;
  };
  replace(groups_table.name, csv_file(groups));
  replace(duplicates_table.name, csv_file(duplicates));
  replace("features.npy", npy_of(found.features));
  if (has_names) replace(named_table.name, csv_file(named_lines(found)));
  if (!found.classes.empty() || exists(path / contradicted_table.name))
    replace(contradicted_table.name, csv_file(contradicted));
  write_atomically(notes, to_text(state));
  write_atomically(page(), html);
}

}  // namespace parsimony
