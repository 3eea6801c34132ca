// The subcommands that take images which the run need never have seen.
#include <numeric>

#include "apps/figures/layer_clusters.h"
#include "apps/inspect/open_run.h"
#include "apps/terminal/progress.h"
#include "datasets/folder_layout.h"
#include "datasets/folder_tree.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"

namespace parsimony {
namespace {

struct Labelled {
  Images images;
  std::vector<std::string> classes;
};

Images like_input(const SavedRun& run) {
  return {run.record().image.h, run.record().image.w, run.record().image.c};
}

Labelled split_of(Data data, const std::string& split) {
  Images& images = split == "train" ? data.train : split == "test" ? data.test : data.validation;
  if (images.count() == 0) throw Error("there are no {} images", split);
  return {std::move(images), std::move(data.classes)};
}

Labelled read_folder(const OpenRun& open, const std::string& folder, const std::string& split,
                     bool needs_labels) {
  FolderLayout layout = find_layout(folder);
  std::vector<ImageFile> files = !layout.has_splits || split == "train" ? layout.train
                                 : split == "test"                      ? layout.test
                                                                        : layout.validation;
  if (!layout.has_splits && !needs_labels) {
    std::map<std::filesystem::path, int> labels;
    for (const ImageFile& file : files) labels[file.path] = file.label;
    const FolderTree tree = FolderTree::scan(folder);
    files = tree.all_images();
    for (ImageFile& file : files) file.label = labels.contains(file.path) ? labels[file.path] : -1;
    layout.notes = tree.notes();
  }
  for (const std::string& line : layout.notes) {
    if (layout.has_splits || line.starts_with("not used")) note("{}", line);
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

// A split of a set that has splits, and all of a folder that has none.
Labelled read_any_images(const OpenRun& open, const InspectArguments& arguments,
                         const char* usual_split, bool needs_labels) {
  const SavedRun& run = open.run;
  const std::string split = arguments.split_or(usual_split), &own = run.settings().data;
  if (arguments.data.empty()) {
    Settings selection = run.settings();
    selection.unlabeled.clear();
    Data data = run.read_data("");
    if (!needs_labels && arguments.split.empty() && data.format == "class folders" &&
        !find_layout(own).has_splits)
      return read_folder(open, own, split, false);
    return split_of(select_data(std::move(data), selection, open.device), split);
  }
  if (!std::filesystem::is_directory(arguments.data))
    throw Error("{}: no such folder", arguments.data);
  if (!holds_published_set(arguments.data))
    return read_folder(open, arguments.data, split, needs_labels);
  Settings source = run.settings();
  source.data = arguments.data;
  Data data = read_data(source, open.device, Decoding::latest);
  if (data.image() != run.record().image)
    throw Error("{} has images of {}, and the run takes {}", arguments.data,
                to_string(data.image()), to_string(run.record().image));
  return split_of(std::move(data), split);
}

// The best `count` classes.
Json top_classes(std::span<const float> logits, const std::vector<std::string>& classes,
                 int count) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int label) { return logits[label]; });
  const auto odds = [&, top = double{logits[order[0]]}](float logit) {
    return std::exp(logit - top);
  };
  const double total = std::transform_reduce(logits.begin(), logits.end(), 0.0, std::plus{}, odds);
  Json top = Json::array();
  for (const int label : std::span(order).first(std::min<std::size_t>(count, order.size())))
    top.push_back({{"class", classes[label]},
                   {"label", label},
                   {"probability", odds(logits[label]) / total}});
  return top;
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

}  // namespace

void evaluate_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  const bool classifies = run.network().task() == Task::classify;
  auto [images, classes] = read_any_images(open, arguments, "test", classifies);
  const std::vector<std::string>& known = run.record().classes;
  for (int& label : images.labels) {
    if (!classifies || arguments.data.empty()) break;
    const auto found = std::ranges::find(known, classes[label]);
    if (found == known.end())
      throw Error("{}: the run has no class '{}'", arguments.data, classes[label]);
    label = static_cast<int>(found - known.begin());
  }
  const Evaluation score =
      evaluate(run.model(), run.on_device(images), run.inference(images.count()));
  if (!classifies) {
    return print_result(arguments, {{"error", score.error}, {"count", score.count}},
                        fmt::format("error: {:.3f} over {} images", score.error, score.count));
  }
  Json result = {{"accuracy", score.accuracy}, {"count", score.count}, {"classes", Json::object()}};
  std::string text = fmt::format("accuracy: {:.2f}% of {} images", score.accuracy, score.count);
  for (const ClassScore& of : class_scores(images.labels, score.predictions)) {
    result["classes"][known[of.label]] = {{"accuracy", of.accuracy()}, {"count", of.count}};
    text += fmt::format("\n  {:5.1f}% of {:>5}  {}", of.accuracy(), of.count,
                        printable(known[of.label]));
  }
  print_result(arguments, result, text);
}

void assign_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  const int layer = run.layer(arguments.layer);
  AtomicFile file = open_output(run.folder(), arguments.out, "csv");
  const Labelled set = read_any_images(open, arguments, "train", false);
  const Images& images = set.images;
  std::optional<LayerClusters> clusters =
      arguments.clusters == 0 ? learned_clusters(run, layer) : std::nullopt;
  if (!clusters) {
    const int k = arguments.clusters > 0
                      ? arguments.clusters
                      : std::min(static_cast<int>(run.record().classes.size()), images.count());
    clusters = fit_clusters(run, images, layer, ClusterMode::sample, {k, 256 << 20, 100});
  }
  const Rows& rows = clusters->image_rows;
  const std::vector<float> centers = clusters->centers.download();
  const auto write_line = [&](std::vector<Json> cells, const Json& row) {
    if (rows.count > 1) cells.push_back(row);
    return csv_line(cells);
  };
  file.write(write_line({"path", "label", "cluster", "distance"},
                        clusters->mode == ClusterMode::spatial ? "position" : "channel"));
  infer_layer(run.model(), run.on_device(images), layer, run.inference(images.count()),
              [&](const Tensor& y, BatchRange range) {
                const std::vector<int> assigned = clusters->assign(run.device(), y);
                const std::vector<float> values = y.download();
                std::string text;
                for (int row = 0; row < range.count * rows.count; ++row) {
                  double squares = 0;
                  for (int d = 0; d < rows.dim; ++d)
                    squares += std::pow(
                        values[rows.offset(row, d)] - centers[Index{assigned[row]} * rows.dim + d],
                        2);
                  const int image = range.first + row / rows.count, label = images.labels[image];
                  text += write_line({path_of(images, image), label < 0 ? "" : set.classes[label],
                                      assigned[row], std::sqrt(squares)},
                                     row % rows.count);
                }
                file.write(text);
              });
  file.commit();
  print_result(arguments,
               {{"out", arguments.out},
                {"count", images.count()},
                {"clusters", clusters->k},
                {"learned", clusters->learned()}},
               printable(fmt::format("{}: {} images in {} {} clusters, from {}", arguments.out,
                                     images.count(), clusters->k, mode_name(clusters->mode),
                                     clusters->origin())));
}

void predict_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  if (run.network().task() != Task::classify)
    throw Error("{} is an autoencoder, which predicts no classes", arguments.run);
  if (!arguments.out.empty()) open_output(run.folder(), arguments.out, "csv");
  const std::vector<ImageFile> files = files_to_predict(arguments.paths);
  const std::vector<std::string>& classes = run.record().classes;

  Json results = Json::array();
  std::vector<std::string> problems;
  ProgressBar bar("predicting");
  const std::size_t at_once = std::size_t{8} * run.inference(static_cast<int>(files.size())).batch;
  for (std::size_t first = 0; first < files.size(); first += at_once) {
    const Images images =
        decode_good_images(std::span(files).subspan(first, std::min(at_once, files.size() - first)),
                           like_input(run), run.read_options(open.settings), problems);
    if (images.count() == 0) continue;
    infer(
        run.model(), run.on_device(images), run.inference(images.count()),
        [&](const Tensor&, const Tensor& y, BatchRange range) {
          const std::vector<float> logits = y.download();
          for (int i = 0; i < range.count; ++i) {
            results.push_back({{"image", path_of(images, range.first + i)},
                               {"top", top_classes(std::span(logits).subspan(
                                                       i * y.shape().image_size(), classes.size()),
                                                   classes, arguments.top)}});
          }
          bar.show(std::ssize(results), std::ssize(files));
        });
  }
  bar.erase();

  std::string text, table = csv_line({"path", "class", "probability"});
  for (const Json& result : results) {
    table +=
        csv_line({result["image"], result["top"][0]["class"], result["top"][0]["probability"]});
    text += (text.empty() ? "" : "\n") + printable(result["image"]);
    for (const Json& entry : result["top"])
      text += fmt::format("\n  {:5.1f}%  {}", 100 * entry["probability"].get<double>(),
                          printable(entry["class"]));
  }
  if (results.empty() && problems.size() == 1) throw Error("{}", problems[0]);
  if (!arguments.out.empty() && !results.empty()) write_atomically(arguments.out, table);
  if (!results.empty())
    print_result(arguments, results,
                 arguments.out.empty()
                     ? text
                     : printable(fmt::format("{}: {} predictions", arguments.out, results.size())));
  for (const std::string& problem : problems) note("{}", problem);
  if (!problems.empty())
    throw Error("{} of {} images could not be read", problems.size(), files.size());
}

}  // namespace parsimony
