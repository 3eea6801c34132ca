// The subcommands that take images which the run need never have seen.
#include <numeric>

#include "apps/concepts/concepts.h"
#include "apps/inspect/any_images.h"
#include "apps/inspect/output.h"
#include "apps/runs/scores.h"
#include "apps/terminal/progress.h"
#include "datasets/files/input.h"
#include "datasets/image_files.h"

namespace parsimony {
namespace {

// The run's inference, with --without applied.
class Switches {
 public:
  Switches(const SavedRun& run, const InspectArguments& arguments) : run_(run) {
    if (arguments.without.empty()) return;
    off_ = concepts_.emplace(run, Concepts::Request{.of_best = arguments.best})
               .checked(arguments.without);
  }
  Inference inference(int images) {
    return concepts_ ? concepts_->sheet().without(off_, images, ids_) : run_.inference(images);
  }

 private:
  const SavedRun& run_;
  std::optional<Concepts> concepts_;
  std::set<int> off_;
  std::vector<int> ids_;
};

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

// On the run's own data, a fresh k-means sees the images that it sees in `clusters`.
LayerClusters clusters_to_assign(const OpenRun& open, const InspectArguments& arguments, int layer,
                                 const Images& images) {
  const SavedRun& run = open.run;
  std::optional<LayerClusters> learned =
      arguments.clusters == 0 ? learned_clusters(run, layer) : std::nullopt;
  if (learned && (arguments.mode.empty() || cluster_mode(arguments.mode) == usual_mode(run, layer)))
    return std::move(*learned);
  std::optional<Data> own;
  try {
    if (is_own_data(run, arguments) && arguments.split != "validation") own = run.read_data({});
  } catch (const Error&) {
    note("the data has changed since the run, so k-means sees it as it is now");
  }
  const Images& seen = !own ? images : arguments.split == "test" ? own->test : own->train;
  const int k = arguments.clusters > 0
                    ? arguments.clusters
                    : std::min(static_cast<int>(run.record().classes.size()), seen.count());
  return fresh_clusters(run, seen, layer,
                        arguments.mode.empty() ? ClusterMode::sample : cluster_mode(arguments.mode),
                        k, open.seed());
}

// A line for each image, so that it is a table of labels too.
std::string predictions_table(const Json& results, std::size_t top) {
  top = std::min(top, results[0]["top"].size());
  std::vector<Json> cells = {"path", "class", "probability"};
  for (std::size_t rank = 2; rank <= top; ++rank)
    cells.insert(cells.end(),
                 {Json(fmt::format("class_{}", rank)), Json(fmt::format("probability_{}", rank))});
  std::string table = csv_line(cells);
  for (const Json& result : results) {
    cells.assign(1, csv_path(result["image"]));
    for (std::size_t i = 0; i < top; ++i)
      cells.insert(cells.end(), {result["top"][i]["class"], result["top"][i]["probability"]});
    table += csv_line(cells);
  }
  return table;
}

}  // namespace

void evaluate_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  const bool classifies = run.network().task() == Task::classify;
  Switches switches(run, arguments);
  auto [images, classes] = read_any_images(open, arguments, "test", classifies);
  const std::vector<std::string>& known = run.record().classes;
  std::vector<std::size_t> places(classes.size());
  std::ranges::transform(classes, places.begin(),
                         [&](const std::string& name) { return find_name(known, name); });
  for (int& label : images.labels) {
    if (!classifies || (arguments.data.empty() && arguments.labels.empty())) break;
    if (places[label] == known.size())
      throw Error("{}: the run has no class '{}'; it has {}",
                  arguments.labels.empty() ? arguments.data : arguments.labels, classes[label],
                  list_of({known.begin(), known.end()}, 12));
    label = static_cast<int>(places[label]);
  }
  const Evaluation score =
      evaluate(run.model(), run.on_device(images), switches.inference(images.count()));
  if (!classifies) {
    return print_result(arguments, {{"error", score.error}, {"count", score.count}},
                        fmt::format("error: {:.3f} over {} images", score.error, score.count));
  }
  Json result = accuracies_of(score);
  result.update({{"count", score.count}, {"classes", Json::object()}});
  std::string text = accuracy_lines(result, "", "", score.count);
  text.pop_back();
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
  AtomicFile file = open_output(arguments, arguments.out, "csv");
  const Labelled set = read_any_images(open, arguments, "train", false);
  const Images& images = set.images;
  const LayerClusters clusters = clusters_to_assign(open, arguments, layer, images);
  const Rows& rows = clusters.image_rows;
  const std::vector<float> centers = clusters.centers.download();
  const auto write_line = [&](std::vector<Json> cells, const Json& row) {
    if (rows.count > 1) cells.push_back(row);
    return csv_line(cells);
  };
  file.write(write_line({"path", "label", "cluster", "distance"},
                        clusters.mode == ClusterMode::spatial ? "position" : "channel"));
  infer_layer(run.model(), run.on_device(images), layer, run.inference(images.count()),
              [&](const Tensor& y, BatchRange range) {
                const std::vector<int> assigned = clusters.assign(run.device(), y);
                const std::vector<float> values = y.download();
                std::string text;
                for (int row = 0; row < range.count * rows.count; ++row) {
                  double squares = 0;
                  for (int d = 0; d < rows.dim; ++d)
                    squares += std::pow(
                        values[rows.offset(row, d)] - centers[Index{assigned[row]} * rows.dim + d],
                        2);
                  const int image = range.first + row / rows.count;
                  text += write_line({csv_path(path_of(images, image)), set.class_of(image),
                                      assigned[row], std::sqrt(squares)},
                                     row % rows.count);
                }
                file.write(text);
              });
  file.commit();
  print_result(arguments,
               {{"out", arguments.out},
                {"count", images.count()},
                {"clusters", clusters.k},
                {"learned", clusters.learned()}},
               printable(fmt::format("{}: {} images in {} {} clusters, from {}", arguments.out,
                                     images.count(), clusters.k, mode_name(clusters.mode),
                                     clusters.origin())));
}

void predict_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  if (run.network().task() != Task::classify)
    throw Error("{} is an autoencoder, which predicts no classes", arguments.run);
  if (!arguments.out.empty()) check_output(arguments, arguments.out, "csv");
  const std::vector<ImageFile> files = files_to_predict(arguments.paths);
  const std::vector<std::string>& classes = run.record().classes;

  Switches switches(run, arguments);
  Json results = Json::array();
  std::vector<std::string> problems;
  ProgressBar bar("predicting");
  const std::size_t at_once = std::size_t{8} * run.inference(static_cast<int>(files.size())).batch;
  for (std::size_t first = 0; first < files.size(); first += at_once) {
    const Images images =
        decode_good_images(std::span(files).subspan(first, std::min(at_once, files.size() - first)),
                           like_input(run), run.read_options(open.settings), problems);
    if (images.count() == 0) continue;
    infer(run.model(), run.on_device(images), switches.inference(images.count()),
          [&](const Tensor&, const Tensor& y, BatchRange range) {
            const std::vector<float> logits = y.download();
            for (int i = 0; i < range.count; ++i) {
              results.push_back(
                  {{"image", path_of(images, range.first + i)},
                   {"top", top_classes(std::span(logits).subspan(i * y.shape().image_size(),
                                                                 classes.size()),
                                       classes, arguments.top > 0 ? arguments.top : 5)}});
            }
            bar.show(std::ssize(results), std::ssize(files));
          });
  }
  bar.erase();

  std::string text;
  for (const Json& result : results) {
    text += (text.empty() ? "" : "\n") + printable(result["image"]);
    for (const Json& entry : result["top"])
      text += fmt::format("\n  {:5.1f}%  {}", 100 * entry["probability"].get<double>(),
                          printable(entry["class"]));
  }
  if (!arguments.out.empty() && !results.empty())
    write_atomically(arguments.out, predictions_table(results, std::max(arguments.top, 1)));
  if (!results.empty())
    print_result(arguments, results,
                 arguments.out.empty()
                     ? text
                     : printable(fmt::format("{}: {} predictions", arguments.out, results.size())));
  refuse_unread(problems, files.size());
}

}  // namespace parsimony
