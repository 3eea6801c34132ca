#include "apps/common/printing.h"

namespace parsimony {

void print_dry_run(const Network& network, const TrainingOptions& options, std::size_t memory,
                   bool json) {
  const std::vector<float> lambda = lambda_per_layer(network, options.cluster);
  Json stages = Json::array();
  std::string text;
  const auto add_line = [&](std::string_view name, std::string_view operation,
                            std::string_view output, std::string_view parameters,
                            std::string_view clustering) {
    const std::string line =
        fmt::format("{:<7}{:<27}{:<22}{:>10}  {}", name, operation, output, parameters, clustering);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  add_line("layer", "operation", "output", "parameters", "clustered");
  for (const Network::Stage& stage : network.stages()) {
    const Shape output = stage.output.with_batch(options.batch);
    stages.push_back(
        {{"operation", stage.description}, {"output", {output.n, output.h, output.w, output.c}}});
    if (stage.layer < 0) {
      add_line("", stage.description, to_string(output), "", "");
      continue;
    }
    const Layer& layer = network.layers()[stage.layer];
    stages.back()["layer"] = layer.name;
    std::string clustering;
    if (lambda[stage.layer] > 0) {
      const Rows rows = rows_of(output, options.cluster.mode_of(stage.layer), layer.dense);
      stages.back()["clustered"] = {
          {"rows", rows.count}, {"dim", rows.dim}, {"clusters", options.cluster.k}};
      clustering = fmt::format("{} rows of {}, K {}, lambda {}", rows.count, rows.dim,
                               options.cluster.k, lambda[stage.layer]);
    }
    add_line(layer.name, stage.description, to_string(output),
             std::to_string(layer.weight.size() + layer.weight.n), clustering);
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
                 summary.value(split + "_accuracy", 0.0), summary.value(split + "_count", 0));
    } else if (summary.contains(split + "_error")) {
      fmt::print("{} error: {:.3f} over {} images\n", split, summary.value(split + "_error", 0.0),
                 summary.value(split + "_count", 0));
    }
  }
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
