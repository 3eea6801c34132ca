#include "apps/common/printing.h"

#include "datasets/input.h"

namespace parsimony {

void note_data(const Data& data) {
  note("data:   {}, {} training{} and {} test images of {} x {}, {} classes{}", data.format,
       data.train.count(),
       data.validation.count() > 0 ? fmt::format(", {} validation", data.validation.count()) : "",
       data.test.count(), data.train.width, data.train.height, data.classes.size(),
       data.train.streamed() ? "; streamed from their files" : "");
  if (data.format == "class folders")
    note("        classes: {}", list_of({data.classes.begin(), data.classes.end()}, 12));
  for (const std::string& line : data.notes) note("        {}", line);
}

void print_dry_run(const Network& network, const TrainingOptions& options, std::size_t memory,
                   bool json) {
  const std::vector<float> lambda = lambda_per_layer(network, options.cluster);
  const std::vector<Layer>& layers = network.layers();
  std::size_t name_width = 7;
  for (const Layer& layer : layers) name_width = std::max(name_width, layer.name.size() + 2);
  Json stages = Json::array();
  std::string text;
  const auto add_line = [&](std::string_view name, std::string_view operation,
                            std::string_view output, std::string_view parameters,
                            std::string_view clustering) {
    const std::string line = fmt::format("{:<{}}{:<27}{:<22}{:>10}  {}", name, name_width,
                                         operation, output, parameters, clustering);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  const auto add_layer = [&](int i, const std::string& operation) {
    const Layer& layer = layers[i];
    const Shape output = layer.output.with_batch(options.batch);
    stages.push_back({{"operation", operation},
                      {"output", {output.n, output.h, output.w, output.c}},
                      {"layer", layer.name}});
    std::string clustering;
    if (lambda[i] > 0) {
      const Rows rows = rows_of(output, options.cluster.mode_of(i), layer.dense);
      stages.back()["clustered"] = {
          {"rows", rows.count}, {"dim", rows.dim}, {"clusters", options.cluster.k}};
      clustering = fmt::format("{} rows of {}, K {}, lambda {}", rows.count, rows.dim,
                               options.cluster.k, lambda[i]);
    }
    Index count = 0;
    for (const int own : network.nodes()[layer.node].parameters) {
      const Parameter& parameter = network.parameters()[own];
      count += parameter.role == Parameter::Role::buffer ? 0 : parameter.shape.size();
    }
    add_line(layer.name, operation, to_string(output), count > 0 ? std::to_string(count) : "",
             clustering);
  };
  add_line("layer", "operation", "output", "parameters", "clustered");
  for (const Network::Stage& stage : network.stages()) {
    if (const Shape output = stage.output.with_batch(options.batch); stage.layer < 0) {
      stages.push_back(
          {{"operation", stage.description}, {"output", {output.n, output.h, output.w, output.c}}});
      add_line("", stage.description, to_string(output), "", "");
    }
    for (int i = stage.layer;
         i >= 0 && i < std::ssize(layers) && layers[i].node == layers[stage.layer].node; ++i)
      add_layer(i, i == stage.layer ? stage.description : "the same");
  }
  if (json) {
    fmt::print("{}\n", to_text({{"stages", stages},
                                {"parameters", network.parameter_count()},
                                {"memory_bytes", memory}}));
  } else {
    fmt::print("{}memory: {:.0f} MB on the device with the images, and some scratch space\n", text,
               memory / 1e6);
  }
}

static void print_scores(const Json& summary) {
  for (const std::string split : {"train", "validation", "test"}) {
    if (summary.contains(split + "_accuracy")) {
      fmt::print("{} accuracy: {:.2f}% of {} images\n", split,
                 summary.value(split + "_accuracy", 0.0),
                 summary.value(split + "_scored_on", summary.value(split + "_count", 0)));
    } else if (summary.contains(split + "_error")) {
      fmt::print("{} error: {:.3f} over {} images\n", split, summary.value(split + "_error", 0.0),
                 summary.value(split + "_count", 0));
    }
  }
  if (const Json best = summary.value("best", Json{}); best.contains("validation_accuracy"))
    fmt::print("best validation accuracy: {:.2f}%, at step {}\n",
               best.value("validation_accuracy", 0.0), best.value("step", 0));
  if (const Json step_ms = summary.value("step_ms", Json{});
      step_ms.is_number() && std::isfinite(step_ms.get<double>())) {
    fmt::print("steps: {}, at {:.2f} ms\n", summary.value("steps", Index{0}),
               step_ms.get<double>());
  }
}

void print_summary(const Json& summary, bool json) {
  json ? fmt::print("{}\n", to_text(summary)) : print_scores(summary);
  if (std::fflush(stdout) != 0) throw Error("cannot write the results to stdout");
}

void print_location(const RunFolder& folder) {
  const bool reported = exists(folder.report());
  fmt::print("{}: {}\n", reported ? "report" : "run",
             printable((reported ? folder.report() : folder.path).string()));
}

}  // namespace parsimony
