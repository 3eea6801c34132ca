#include "apps/inspect/report.h"

#include "apps/inspect/html.h"
#include "apps/inspect/pictures.h"
#include "apps/inspect/published.h"

namespace parsimony {
namespace {

constexpr int clusters_shown = 8, members_shown = 10;

class Report {
 public:
  Report(const SavedRun& run, const Data& data)
      : run_(run),
        data_(data),
        classifies_(run.network().task() == Task::classify),
        summary_(run.folder().summary_after(run.steps_done())),
        test_(evaluate(run.model(), run.on_device(data.test), run.inference())) {}

  std::string page() const {
    const std::string name =
        html::escape(weakly_canonical(run_.folder().path / "x").parent_path().filename().string());
    const Images sample = random_subset(data_.train, affordable_images());
    const std::vector<LayerClusters> layers = clusters_of_layers(sample);
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}: Parsimony report</title><style>
{1}</style></head><body><h1>{0}</h1>
)",
                       name, embedded_app_files().at("report.css")) +
           result() + curves() + parsimony(layers) + pictures(layers, sample) + outputs() +
           settings() + "</body></html>\n";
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
  std::string measure() const { return classifies_ ? "accuracy" : "error"; }

  std::vector<LayerClusters> clusters_of_layers(const Images& sample) const {
    std::vector<LayerClusters> layers;
    for (int i = 0; i < run_.network().layer_count() - (classifies_ ? 0 : 1); ++i) {
      std::optional<LayerClusters> learned = learned_clusters(run_, i);
      const int k =
          static_cast<int>(std::min<Index>({run_.settings().clusters, 200, sample.count()}));
      layers.push_back(learned
                           ? std::move(*learned)
                           : fit_clusters(run_, sample, i, usual_mode(run_, i), {k, 16 << 20, 20}));
    }
    return layers;
  }

  std::string result() const {
    const Settings& settings = run_.settings();
    const std::string method = method_name(settings);
    std::string about = fmt::format("{} on {}, {}. {} of {} steps", settings.model, data_.format,
                                    method, run_.steps_done(), settings.steps);
    if (summary_ && summary_->value("step_ms", Json{}).is_number())
      about += fmt::format(" at {:.1f} ms each, on {}", summary_->value("step_ms", 0.0),
                           summary_->value("hardware", ""));

    const Published* paper = find_published(data_.name(), settings.model, method);
    const std::string caveat = paper ? paper->caveat(run_.steps_done(), data_.test.count()) : "";
    std::vector<std::vector<std::string>> rows = {
        {measure(), "images", "this run", caveat.empty() ? "the paper" : "the paper, " + caveat}};
    const auto add_row = [&](const std::string& split, const Images& images,
                             std::optional<double> published) {
      const std::string key = split + "_" + measure();
      if (split != "test" && !(summary_ && summary_->contains(key))) return;
      rows.push_back(
          {split,
           std::to_string(split == "test" ? images.count() : summary_->value(split + "_count", 0)),
           split == "test" ? figure(test_) : figure(summary_->value(key, 0.0)),
           published ? figure(*published) : "–"});
    };
    add_row("train", data_.train, paper ? paper->train : std::nullopt);
    add_row("validation", data_.validation, std::nullopt);
    add_row("test", data_.test, paper ? std::optional(paper->test) : std::nullopt);
    return paragraph(about +
                     (run_.steps_done() < settings.steps ? ". This run is unfinished." : ".")) +
           "<h2>Result</h2>" + html::table(rows) +
           paragraph(paper ? fmt::format("The paper's figures ({}) are for the whole data set and "
                                         "its full schedule.",
                                         paper->source)
                           : "The paper has no figure for this data and method.");
  }

  std::string curves() const {
    const std::vector<Json> lines = run_.folder().read_metrics();
    const auto series = [&](const std::string& name, const std::string& pointer,
                            double factor = 1) {
      html::Series result{name, {}};
      for (const Json& line : lines) {
        if (const Json value = line.value(Json::json_pointer(pointer), Json{}); value.is_number())
          result.points.emplace_back(line["step"], factor * value.get<double>());
      }
      return result;
    };
    std::vector<html::Series> penalties, in_use;
    for (const Layer& layer : run_.network().layers()) {
      penalties.push_back(series(layer.name, "/layers/" + layer.name + "/penalty"));
      in_use.push_back(series(layer.name, "/layers/" + layer.name + "/clusters_in_use"));
    }
    const html::Series batches = classifies_ ? series("training batches", "/accuracy")
                                             : series("training batches", "/task_loss", 2);
    return R"(<h2>Training</h2><div class="charts">)" +
           html::line_chart(
               "Loss", {series("with regularisers", "/loss"), series("task alone", "/task_loss")}) +
           html::line_chart(classifies_ ? "Accuracy, %" : "Error",
                            {batches, series("validation", "/validation_" + measure()),
                             series("test", "/test_" + measure())}) +
           html::line_chart("Clustering penalty", penalties, true) +
           html::line_chart("Clusters in use in a batch", in_use) + "</div>\n";
  }

  std::string parsimony(const std::vector<LayerClusters>& layers) const {
    const ImageSet images = run_.on_device(random_subset(data_.test, affordable_images()));
    std::vector<std::vector<std::string>> rows = {
        {"layer replaced", measure(), "bits per image", "as float32", "centres"},
        {"none", figure(evaluate(run_.model(), images, run_.inference())), "", "", ""}};
    for (const LayerClusters& clusters : layers) {
      rows.push_back({run_.network().layers()[clusters.layer].name,
                      figure(evaluate_quantized(run_, images, clusters)),
                      fmt::format("{:.1f}", clusters.image_rows.count * std::log2(clusters.k)),
                      std::to_string(32 * clusters.image_rows.size()),
                      fmt::format("{} {}, {}", clusters.k, mode_name(clusters.mode),
                                  clusters.learned() ? "learned" : "k-means")});
    }
    return "<h2>Parsimony</h2>" +
           paragraph(fmt::format("The {} on {} test images when each row of one layer is replaced "
                                 "by its nearest centre. A row then takes log2 K bits.",
                                 measure(), images.count())) +
           html::table(rows);
  }

  std::string pictures(const std::vector<LayerClusters>& layers, const Images& sample) const {
    std::vector<const LayerClusters*> all(layers.size());
    std::ranges::transform(layers, all.begin(),
                           [](const LayerClusters& clusters) { return &clusters; });
    const auto surveys = survey(run_, sample, all, members_shown);
    std::string text = "<h2>Clusters</h2>" +
                       paragraph(fmt::format("Each layer's largest clusters over {} training "
                                             "images, with the members nearest the centre first.",
                                             sample.count()));
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const std::string& name = run_.network().layers()[layers[i].layer].name;
      text += fmt::format("<h3>{}</h3>", html::escape(name)) +
              paragraph(fmt::format("{} of {} {} clusters in use, from {}.", surveys[i].size(),
                                    layers[i].k, mode_name(layers[i].mode), layers[i].origin()));
      for (const ClusterSurvey& cluster :
           std::span(surveys[i]).first(std::min<std::size_t>(clusters_shown, surveys[i].size()))) {
        text += fmt::format("<div class=\"cluster\">{}<p><b>{} {}</b><br>{}</p></div>\n",
                            html::image(draw_clusters(run_.network(), layers[i], {&cluster, 1},
                                                      sample, members_shown),
                                        fmt::format("{}, cluster {}", name, cluster.number)),
                            cluster.size,
                            std::string(layers[i].mode == ClusterMode::sample ? "image" : "row") +
                                (cluster.size == 1 ? "" : "s"),
                            html::escape(cluster.dominant_classes(data_.classes)));
      }
    }
    return text;
  }

  std::string outputs() const {
    if (classifies_) {
      return "<h2>Confusion matrix</h2>" +
             paragraph("Test images by true class (rows) and predicted class (columns).") +
             html::confusion_matrix(data_.classes, data_.test.labels, test_.predictions);
    }
    return "<h2>Reconstructions</h2>" +
           paragraph("Test images, and below them the network's output.") +
           html::image(draw_reconstructions(run_, random_subset(data_.test, 14)),
                       "Reconstructions");
  }

  std::string settings() const {
    std::string text = "<h2>Settings</h2><dl>";
    for (const Setting& setting : all_settings()) {
      const Json value = setting.get(run_.settings());
      const std::string shown = value.is_string() ? value.get<std::string>() : value.dump();
      if (!shown.empty())
        text +=
            fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", setting.name, html::escape(shown));
    }
    return text + "</dl>\n";
  }

  static std::string paragraph(const std::string& text) {
    return "<p class=\"note\">" + html::escape(text) + "</p>\n";
  }

  const SavedRun& run_;
  const Data& data_;
  bool classifies_;
  std::optional<Json> summary_;
  Evaluation test_;
};

}  // namespace

std::string report_html(const SavedRun& run, const Data& data) { return Report(run, data).page(); }

}  // namespace parsimony
