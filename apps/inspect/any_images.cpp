#include "apps/inspect/any_images.h"

#include "apps/terminal/progress.h"
#include "datasets/folder_tree.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "datasets/label_table.h"

namespace parsimony {
namespace {

Labelled split_of(Data data, const std::string& split) {
  Images& images = split == "train" ? data.train : split == "test" ? data.test : data.validation;
  if (images.count() == 0) throw Error("the run has no {} images; give others with --data", split);
  return {std::move(images), std::move(data.classes)};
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

Labelled read_folder(const OpenRun& open, const std::string& folder, const std::string& table,
                     const std::string& split, bool needs_labels) {
  const Settings& own = open.run.settings();
  const TableKind kind = own.spread && table == own.labels ? TableKind::partial : TableKind::whole;
  FolderLayout layout = table.empty()
                            ? find_layout(folder)
                            : layout_by_table(folder, table, open.run.record().classes, kind);
  if (!layout.has_splits && !needs_labels) add_unlabelled_images(layout, folder);
  const std::vector<ImageFile>& files = !layout.has_splits || split == "train" ? layout.train
                                        : split == "test"                      ? layout.test
                                                                               : layout.validation;
  for (const std::string& line : layout.notes) {
    if (layout.has_splits || !line.starts_with("training images")) note("{}", line);
  }
  ProgressBar bar("decoding");
  ReadOptions options = open.run.read_options(open.settings);
  options.progress = [&](int done, int total) { bar.show(done, total); };
  std::vector<std::string> problems;
  Images images = open.settings.skip_bad_images || open.run.settings().skip_bad_images
                      ? decode_good_images(files, like_input(open.run), options, problems)
                      : decode_images(files, like_input(open.run), options);
  for (const std::string& problem : problems) note("skipped {}", problem);
  if (images.count() == 0)
    throw Error("{}: has no {}images{}", folder, layout.has_splits ? split + " " : "",
                needs_labels ? " in class folders" : "");
  return {std::move(images), std::move(layout.classes)};
}

Labelled read_own_images(const OpenRun& open, const std::string& split, bool all_without_splits) {
  const Settings selection = only_labelled(open.run.settings());
  Data data = open.run.read_data({});
  if (all_without_splits && !data.has_splits)
    return read_folder(open, selection.data, selection.labels, split, false);
  return split_of(select_data(std::move(data), selection, open.device), split);
}

// Without --data, its images are beside the table, or else among the run's.
Labelled read_table_alone(const OpenRun& open, const std::string& table, const std::string& split,
                          bool needs_labels) {
  const std::string beside = std::filesystem::absolute(table).parent_path(),
                    &own = open.run.settings().data;
  try {
    layout_by_table(beside, table, open.run.record().classes);
  } catch (const std::runtime_error&) {
    if (std::filesystem::is_directory(own))
      return read_folder(open, own, table, split, needs_labels);
  }
  return read_folder(open, beside, table, split, needs_labels);
}

}  // namespace

Images like_input(const SavedRun& run) {
  return {run.record().image.h, run.record().image.w, run.record().image.c};
}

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
  if (files.empty()) throw Error("{} holds no images", paths[0]);
  return files;
}

void refuse_unread(const std::vector<std::string>& problems, std::size_t files) {
  if (files == 1 && !problems.empty()) throw Error("{}", problems[0]);
  for (const std::string& problem : problems) note("{}", problem);
  if (!problems.empty()) throw Error("{} of {} images could not be read", problems.size(), files);
}

bool is_own_data(const SavedRun& run, const InspectArguments& arguments) {
  std::error_code missing;
  return (arguments.data.empty() ||
          std::filesystem::equivalent(arguments.data, run.settings().data, missing)) &&
         (arguments.labels.empty() ||
          std::filesystem::equivalent(arguments.labels, run.settings().labels, missing));
}

Labelled read_any_images(const OpenRun& open, const InspectArguments& arguments,
                         const char* usual_split, bool needs_labels) {
  const SavedRun& run = open.run;
  const std::string split = arguments.split_or(usual_split);
  if (arguments.data.empty() && arguments.labels.empty())
    return read_own_images(open, split, !needs_labels && arguments.split.empty());
  if (arguments.data.empty()) return read_table_alone(open, arguments.labels, split, needs_labels);
  if (!std::filesystem::is_directory(arguments.data))
    throw Error("{}: no such folder", arguments.data);
  const std::string table = arguments.labels.empty() && is_own_data(run, arguments)
                                ? run.settings().labels
                                : arguments.labels;
  if (!table.empty() || !holds_published_set(arguments.data))
    return read_folder(open, arguments.data, table, split, needs_labels);
  Settings source = run.settings();
  source.data = arguments.data;
  source.labels.clear();
  Data data = read_data(source, open.device, Decoding::latest);
  if (data.image() != run.record().image)
    throw Error("{} has images of {}, and the run takes {}", arguments.data,
                to_string(data.image()), to_string(run.record().image));
  return split_of(std::move(data), split);
}

}  // namespace parsimony
