#include "workflows/inspect/any_images.h"

#include "datasets/files/input.h"
#include "datasets/files/one_ahead.h"
#include "datasets/folder_tree.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "datasets/label_table.h"

namespace parsimony {
namespace {

Labelled split_of(Data data, Split split) {
  Images& images = split == Split::train  ? data.train
                   : split == Split::test ? data.test
                                          : data.validation;
  if (images.count() == 0)
    throw Error("the run has no {} images; give others with --data", split_name(split));
  return {std::move(images), std::move(data.classes), true, !data.is_of_folders(),
          std::move(data.guessed)};
}

void add_unlabelled_images(FolderLayout& layout, const std::string& folder) {
  std::map<std::filesystem::path, int> labels;
  for (const ImageFile& file : layout.train)
    labels[weakly_canonical(file.path.parent_path()) / file.path.filename()] = file.label;
  const FolderTree tree = FolderTree::scan(folder);
  layout.train = tree.all_images();
  for (ImageFile& file : layout.train) {
    const auto label =
        labels.find(weakly_canonical(file.path.parent_path()) / file.path.filename());
    file.label = label == labels.end() ? -1 : label->second;
  }
  layout.notes = tree.notes();
}

// A table is in the encoding that is given, or else in that of the run's own.
TableOptions table_options(const SavedRun& run, const ImageSource& source) {
  const DataSettings& own = run.settings().data;
  const bool is_own = is_own_data(run, {.labels = source.labels});
  // A folder such as unlabelled/ is a class if the run has it as one.
  const bool verbatim = run.record().migration.verbatim &&
                        std::ranges::any_of(run.record().classes, [](const std::string& name) {
                          return role_named(name) != Role::none || is_system_folder(name);
                        });
  return {run.record().classes,
          own.spread && is_own ? TableKind::partial : TableKind::whole,
          source.encoding.empty() && is_own ? own.encoding : source.encoding,
          {.verbatim = verbatim}};
}

Labelled read_folder(const OpenRun& open, const ImageSource& source, Split split,
                     bool needs_labels) {
  const std::string& folder = source.data;
  TableOptions reading = table_options(open.run, source);
  reading.without_guesses = needs_labels;
  FolderLayout layout = labelled_layout(folder, source.labels, reading);
  if (!layout.has_splits && !needs_labels) {
    const auto guessed = guessed_files(folder, source.labels, reading.encoding);
    std::erase_if(layout.train, [&](const ImageFile& file) { return guessed.contains(file.path); });
    add_unlabelled_images(layout, folder);
  }
  const std::vector<ImageFile>& files = !layout.has_splits || split == Split::train ? layout.train
                                        : split == Split::test                      ? layout.test
                                                               : layout.validation;
  for (const std::string& line : layout.notes) {
    if (layout.has_splits || !line.starts_with("training images")) note("{}", line);
  }
  const ReadOptions options = open.reading();
  std::vector<std::string> problems;
  Images images = source.skip_bad_images || open.run.settings().data.skip_bad_images
                      ? decode_good_images(files, open.run.like_input(), options, problems)
                      : decode_images(files, open.run.like_input(), options);
  for (const std::string& problem : problems) note("skipped {}", problem);
  if (images.count() == 0)
    throw Error("{}: has no {}images{}", folder, layout.has_splits ? split_name(split) + " " : "",
                needs_labels ? " in class folders" : "");
  return {std::move(images), std::move(layout.classes), layout.has_splits};
}

Labelled read_own_images(const OpenRun& open, ImageSource source, Split split, bool needs_labels) {
  const Settings& selection = open.run.settings();
  Data data = open.run.selected_data(source.moved(), false);
  source.data = selection.data.folder;
  source.labels = selection.data.labels;
  if (!needs_labels && !source.split && !data.has_splits)
    return read_folder(open, source, split, false);
  if (needs_labels && split == Split::train) data.drop_guesses();
  return split_of(std::move(data), split);
}

// Without --data, a table's images are beside it, or else among the run's.
std::string folder_of_table(const SavedRun& run, const ImageSource& source) {
  std::string beside = folder_above(source.labels);
  try {
    if (layout_by_tables(beside, source.labels, table_options(run, source)).train.empty())
      fail("it has no images beside it");
  } catch (const std::runtime_error&) {
    if (std::filesystem::is_directory(run.settings().data.folder))
      return run.settings().data.folder;
  }
  return beside;
}

}  // namespace

std::vector<ImageFile> files_to_predict(const std::vector<std::string>& paths) {
  std::vector<ImageFile> files;
  for (const std::string& path : paths) {
    if (!std::filesystem::is_directory(path)) {
      files.push_back({path});
      continue;
    }
    const FolderTree tree = FolderTree::scan(path);
    for (const std::string& line : tree.notes()) note("{}", line);
    std::ranges::move(tree.all_images(), std::back_inserter(files));
  }
  if (files.empty()) throw Error("{} holds no images", paths.empty() ? "the list" : paths[0]);
  return files;
}

std::vector<std::string> decode_in_turn(const Turns& turns, std::span<const ImageFile> files,
                                        const std::function<void(const Images&)>& take) {
  const std::size_t at_once = turns.at_once;
  ReadOptions options = turns.options;
  options.progress = {};
  if (int& bits = options.decoding.bit_depth; bits == 0)
    bits = bit_depth_in_use(files, options.threads);
  std::vector<std::string> problems;
  Stage stage(turns.stage);
  const auto load = [&](std::size_t turn) {
    const std::size_t first = turn * at_once;
    std::vector<std::string> warnings;
    ReadOptions own = options;
    own.warn = [&](const std::string& line) { warnings.push_back(line); };
    Images images = decode_good_images(
        files.subspan(first, std::min(at_once, files.size() - first)), turns.like, own, problems);
    return std::pair(std::move(images), std::move(warnings));
  };
  with_one_ahead(ceil_div(files.size(), at_once), load, [&](std::size_t turn, const auto& loaded) {
    stage.reach(static_cast<Index>(turn * at_once), std::ssize(files));
    for (const std::string& line : loaded.second) note("{}", line);
    if (loaded.first.count() > 0) take(loaded.first);
  });
  return problems;
}

bool is_own_data(const SavedRun& run, const ImageSource& source) {
  const auto is_same = [](const std::string& a, const std::string& b) {
    std::error_code missing;
    return std::filesystem::equivalent(a, b, missing);
  };
  return (source.data.empty() || is_same(source.data, run.settings().data.folder)) &&
         (source.labels.empty() ||
          std::ranges::equal(source.labels, run.settings().data.labels, is_same));
}

Labelled read_any_images(const OpenRun& open, const ImageSource& source, Split usual_split,
                         bool needs_labels) {
  const SavedRun& run = open.run;
  const Split split = source.split.value_or(usual_split);
  if (source.data.empty() && source.labels.empty())
    return read_own_images(open, source, split, needs_labels);
  ImageSource whole = source;
  if (source.data.empty()) whole.data = folder_of_table(run, source);
  if (!std::filesystem::is_directory(whole.data)) throw Error("{}: no such folder", whole.data);
  if (source.labels.empty() && is_own_data(run, source)) whole.labels = run.settings().data.labels;
  if (!whole.labels.empty() || !holds_published_set(whole.data))
    return read_folder(open, whole, split, needs_labels);
  Settings reading = run.settings();
  reading.data.folder = source.data;
  reading.data.labels.clear();
  Data data = read_data(reading, open.device,
                        {.bit_depth = run.record().bit_depth(), .division = Division()});
  if (data.image() != run.record().image)
    throw Error("{} has images of {}, and the run takes {}", source.data, to_string(data.image()),
                to_string(run.record().image));
  return split_of(std::move(data), split);
}

}  // namespace parsimony
