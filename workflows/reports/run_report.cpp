#include "workflows/reports/run_report.h"

#include "models/published.h"
#include "workflows/data/advice.h"
#include "workflows/figures/charts.h"
#include "workflows/figures/html.h"
#include "workflows/figures/pictures.h"
#include "workflows/reports/class_sections.h"
#include "workflows/reports/cluster_section.h"
#include "workflows/reports/confidence_section.h"
#include "workflows/runs/scores.h"
#include "workflows/settings/recipes.h"

namespace parsimony {
namespace {

constexpr int most_layers_shown = 12;

std::string headline(const Settings& settings) {
  const auto shown = [&](const char* name) { return value_text(find_flag(name)->get(settings)); };
  return fmt::format("Learning rate {}. ", settings.optimizer.lr) +
         (settings.clustering.is_on()
              ? fmt::format("Clustering {}, with lambda {} and K = {}.", shown("cluster"),
                            shown("lambda"), settings.clustering.k)
          : settings.model.through_centers ? "The last layer reads only concepts."
                                           : "No clustering.");
}

Json training_curves(const RunFolder& folder, bool classifies) {
  const std::vector<Json> lines = folder.read_metrics();
  Json charts = Json::array();
  if (lines.empty()) return charts;
  const Json::json_pointer root;
  const auto series = [&](const std::string& name, const std::string& key, double factor = 1) {
    return html::series_of(name, lines, root / key, factor);
  };
  // A curve for each layer of a group.
  const auto by_layer = [&](const Json::json_pointer& group, const Json::json_pointer& number) {
    std::vector<html::Series> curves;
    const Json layers = lines.back().value(group, Json::object());
    for (const auto& layer : layers.items())
      curves.push_back(html::series_of(layer.key(), lines, group / layer.key() / number));
    return curves;
  };
  const std::string measure = classifies ? "_accuracy" : "_error";
  html::add_chart(charts, "Loss",
                  {series("with regularisers", "loss"), series("task alone", "task_loss")});
  html::add_chart(charts, classifies ? "Accuracy, %" : "Error",
                  {classifies ? series("training batches", "accuracy")
                              : series("training batches", "task_loss", 2),
                   series("validation", "validation" + measure), series("test", "test" + measure)});
  html::add_chart(charts, "Clustering penalty", by_layer(root / "layers", root / "penalty"),
                  {.logarithmic = true});
  html::add_chart(charts, "Clusters in use in a batch",
                  by_layer(root / "layers", root / "clusters_in_use"));
  const Json regularizers = lines.back().value("regularizers", Json::object());
  for (const auto& one : regularizers.items())
    html::add_chart(charts, one.key(), by_layer(root / "regularizers" / one.key(), root));
  return charts;
}

// Adds what every report has to `values`.
std::string report_page(const RunFolder& folder, const Settings& settings, const std::string& about,
                        Json values) {
  values["about"] = {headline(settings), about};
  values["curves"] =
      training_curves(folder, find_model(settings.model.name).task == Task::classify);
  for (const Flag& flag : all_flags()) {
    if (const std::string shown = value_to_share(flag, flag.get(settings)); !shown.empty())
      values["settings"].push_back({{"name", flag.name}, {"value", shown}});
  }
  return html::page(folder.name(), "report", std::move(values));
}

class Report {
 public:
  Report(const SavedRun& run, const Data& data)
      : run_(run),
        data_(data),
        classifies_(run.network().task() == Task::classify),
        summary_(run.folder().summary_after(run.steps_done())),
        test_(data.test.count() == 0 ? Evaluation{}
                                     : evaluate(run.model(), run.on_device(data.test),
                                                run.inference(data.test.count()))) {}

  std::string page() const {
    const Images sample = random_subset(data_.train, affordable_images());
    const std::vector<LayerClusters> layers = clusters_of_layers(sample);
    Json values = {{"result", result()}};
    if (!layers.empty()) values["clusters"] = cluster_section(run_, layers, sample, cell_side());
    if (!layers.empty() && data_.guessed.empty()) values["parsimony"] = parsimony(layers);
    values.update(classifies_ ? class_sections(run_, data_, test_) : reconstructions());
    if (classifies_ && test_.count > 0)
      values["confidence"] = confidence_section(run_, data_.test.labels, test_);
    return report_page(run_.folder(), run_.settings(), about(), std::move(values));
  }

 private:
  // Keeps a report to seconds on a CPU, whatever the network.
  Index affordable_images() const {
    return std::clamp<Index>(static_cast<Index>(8e10 / run_.network().forward_flops()), 200, 5000);
  }
  std::string figure(double value) const {
    return classifies_ ? fmt::format("{:.2f}%", value) : fmt::format("{:.3f}", value);
  }
  std::string figure(const Evaluation& score) const {
    return figure(classifies_ ? score.accuracy : score.error);
  }
  int cell_side() const {
    const int side = std::max(data_.train.height, data_.train.width);
    return side <= 64 && data_.train.files.empty() ? 64 / side * side : 96;
  }
  const Images& scored() const { return data_.test.count() > 0 ? data_.test : data_.train; }
  std::string scored_name() const { return data_.test.count() > 0 ? "test" : "training"; }
  std::string measure() const { return classifies_ ? "accuracy" : "error"; }

  std::vector<LayerClusters> clusters_of_layers(const Images& sample) const {
    std::vector<LayerClusters> layers;
    for (int i = 0; i < run_.network().layer_count() - (classifies_ ? 0 : 1); ++i) {
      std::optional<LayerClusters> learned = run_.learned_clusters(i);
      const Layer& layer = run_.network().layers()[i];
      if (layers.size() == most_layers_shown ||
          (!learned && (!layer.usual || run_.is_behind_cache(layer.node))))
        continue;
      const int k = std::min({run_.settings().clustering.k, 200, ceil_div(sample.count(), 2)});
      layers.push_back(learned
                           ? std::move(*learned)
                           : fit_clusters(run_, sample, i, run_.usual_mode(i), {k, 16 << 20, 20}));
    }
    return layers;
  }

  bool is_skewed() const { return differ_much(test_.accuracy, test_.balanced_accuracy); }

  // Null for a split that has not been scored.
  Json scores_of(const std::string& split) const {
    if (split == "test" && test_.count > 0)
      return {{"count", test_.count},
              {measure(), classifies_ ? test_.accuracy : test_.error},
              {"balanced", test_.balanced_accuracy}};
    if (!summary_ || !summary_->contains(split + "_" + measure())) return {};
    return {{"count", summary_->value(split + "_scored_on", summary_->value(split + "_count", 0))},
            {measure(), summary_->at(split + "_" + measure())},
            {"balanced", summary_->value(split + "_balanced_accuracy", Json())}};
  }

  Json doubts() const {
    Json lines = Json::array();
    if (classifies_ && test_.count > 0) {
      const auto [low, high] = interval_of(test_.accuracy, test_.count);
      const auto [balanced_low, balanced_high] =
          interval_of(test_.balanced_accuracy, test_.balanced_count);
      lines.push_back(fmt::format(
          "The balanced accuracy, the mean over the classes, is {} on the test images{}. With 95% "
          "confidence it lies from {:.1f} to {:.1f}%, and the plain accuracy from {:.1f} to "
          "{:.1f}%.",
          figure(test_.balanced_accuracy),
          is_skewed()
              ? ", and is the one to go by: the plain accuracy mostly counts the largest classes"
              : "",
          balanced_low, balanced_high, low, high));
    }
    if (const Guesses& guesses = run_.record().guesses; run_.settings().data.spread)
      lines.push_back(fmt::format(
          "This run also trained on {} images whose classes it guessed, and left {} unknown. The "
          "training score says little about them{}.",
          std::ssize(guesses.labels) - guesses.unknown(), guesses.unknown(),
          summary_ ? ", and " + estimate_in_words(*summary_) : ""));
    if (!data_.guessed.empty())
      lines.push_back(
          "Some or all of this run's labels are guesses from names, which no score counts.");
    if (const std::string key = "test_" + measure() + "_without_copies";
        data_.test_copies.count() > 0 && summary_ && summary_->contains(key))
      lines.push_back(
          fmt::format("Without the test images that were learnt from, the test {} is {}.",
                      measure(), figure(summary_->at(key).get<double>())));
    for (std::string line : advice_on(data_, run_.settings())) {
      line[0] = static_cast<char>(std::toupper(line[0]));
      lines.push_back(line + ".");
    }
    return lines;
  }

  std::string about() const {
    const Settings& settings = run_.settings();
    const std::string method = method_name(settings);
    std::string about =
        fmt::format("{} on {}, {}. {} of {} steps", settings.model.name, data_.format, method,
                    run_.steps_done(), settings.optimizer.steps);
    if (summary_ && summary_->value("step_ms", Json{}).is_number())
      about += fmt::format(" at {:.1f} ms each, on {}", summary_->value("step_ms", 0.0),
                           summary_->value("hardware", ""));
    if (run_.model().uses_bytes()) about += ", with the frozen blocks in int8";

    return about +
           (run_.steps_done() < settings.optimizer.steps ? ". This run is unfinished." : ".");
  }

  Json result() const {
    const Published* paper =
        find_published(data_.name(), run_.settings().model.name, method_name(run_.settings()));
    const std::string caveat = paper ? paper->caveat(run_.steps_done(), data_.test.count()) : "";
    std::vector<std::vector<std::string>> rows = {
        {measure(), "images", "this run", caveat.empty() ? "the paper" : "the paper, " + caveat}};
    const auto add_row = [&](const std::string& split, std::optional<double> published) {
      const Json scores = scores_of(split);
      if (scores.is_null()) return;
      rows.push_back({split, scores["count"].dump(), figure(scores[measure()].get<double>()),
                      published ? figure(*published) : "–"});
      if (classifies_)
        rows.back().insert(
            rows.back().begin() + (is_skewed() ? 2 : 3),
            scores["balanced"].is_null() ? "–" : figure(scores["balanced"].get<double>()));
    };
    if (classifies_) rows[0].insert(rows[0].begin() + (is_skewed() ? 2 : 3), "balanced accuracy");
    add_row("train", paper ? paper->train : std::nullopt);
    add_row("validation", std::nullopt);
    add_row("test", paper ? std::optional(paper->test) : std::nullopt);
    Json values = rows.size() > 1 ? html::table(rows) : Json::object();
    values[is_skewed() ? "before" : "after"] = doubts();
    values["after"].push_back(
        paper ? fmt::format(
                    "The paper's figures ({}) are for the whole data set and its full schedule.",
                    paper->source)
              : "The paper has no figure for this data and method.");
    return values;
  }

  Json parsimony(const std::vector<LayerClusters>& layers) const {
    const ImageSet images = run_.on_device(random_subset(scored(), affordable_images()));
    std::vector<std::vector<std::string>> rows = {
        {"layer replaced", measure(), "bits per image", "as float32", "centres"},
        {"none", figure(evaluate(run_.model(), images, run_.inference(images.count()))), "", "",
         ""}};
    for (const LayerClusters& clusters : layers) {
      rows.push_back({run_.network().layers()[clusters.layer].name,
                      figure(evaluate_quantized(run_, images, clusters)),
                      fmt::format("{:.1f}", clusters.image_rows.count * std::log2(clusters.k)),
                      std::to_string(32 * clusters.image_rows.size()),
                      fmt::format("{} {}, {}", clusters.k, mode_name(clusters.mode),
                                  clusters.learned() ? "learned" : "k-means")});
    }
    Json values = html::table(rows);
    values.update({{"measure", measure()}, {"count", images.count()}, {"split", scored_name()}});
    return values;
  }

  Json reconstructions() const {
    const Images some = random_subset(scored(), 14);
    std::vector<Images> inputs, outputs;
    for (int i = 0; i < some.count(); ++i) {
      inputs.push_back(draw_view(some, i, std::nullopt, cell_side()));
      outputs.push_back(draw_reconstruction(run_, some.select({&i, 1}), cell_side()));
    }
    const Json pictures = {html::image(in_a_row(inputs, some.count()), "Test images"),
                           html::image(in_a_row(outputs, some.count()), "Reconstructions")};
    return {{"reconstructions", {{"split", scored_name()}, {"pictures", pictures}}}};
  }

  const SavedRun& run_;
  const Data& data_;
  bool classifies_;
  std::optional<Json> summary_;
  Evaluation test_;
};

}  // namespace

std::string report_html(const SavedRun& run, const Data& data) { return Report(run, data).page(); }

std::string early_report_html(const RunFolder& folder) {
  const Settings settings = folder.settings();
  return report_page(
      folder, settings,
      fmt::format("{}, {}. This run has no checkpoint yet, so there are no scores or pictures.",
                  settings.model.name, method_name(settings)),
      Json::object());
}

}  // namespace parsimony
