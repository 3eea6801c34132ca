#include "apps/training_output.h"

#include "workflows/runs/scores.h"
#include "workflows/settings/layer_settings.h"

namespace parsimony {

// Each node, what it does, and its layer or -1; again for a further name. A ReLU joins its pool.
static auto dry_run_lines(const Network& network) {
  std::vector<std::tuple<Node, std::string, int>> lines;
  for (int at = 1; at < std::ssize(network.nodes()); ++at) {
    const Node& node = network.nodes()[at];
    const bool joins = node.kind == Node::Kind::pool && at > 1 &&
                       std::get<Node>(lines.back()).kind == Node::Kind::relu &&
                       std::get<int>(lines.back()) < 0;
    if (joins) lines.pop_back();
    std::string operation = (joins ? "ReLU, " : "") + node.description;
    bool named = false;
    for (int i = 0; i < network.layer_count(); ++i) {
      const Layer& layer = network.layers()[i];
      named = named || layer.node == at || layer.node_in_training == at;
      if (layer.node == at) lines.emplace_back(node, std::exchange(operation, "the same"), i);
    }
    if (!named) lines.emplace_back(node, operation, -1);
  }
  return lines;
}

std::string variations_in_words(const ResolvedSettings& resolved) {
  std::string text = "recipe:", when;
  for (const Assignment& one : resolved.varied) {
    if (one.when != when) text += fmt::format("{} when {}", when.empty() ? "" : ";", one.when);
    text += fmt::format(", {} {}", one.name, one.value);
    when = one.when;
  }
  return text;
}

static Json settings_with_origins(const Settings& settings, const ResolvedSettings& resolved) {
  Json all;
  for (const Flag& flag : all_flags()) {
    const auto origin = resolved.origins.find(flag.name);
    all[flag.name] = {{"value", flag.get(settings)},
                      {"from", origin == resolved.origins.end() ? "the default" : origin->second}};
  }
  if (settings.optimizer.epochs > 0) all["steps"]["from"] = "the epochs";
  if (settings.optimizer.epochs == 0 && resolved.origins.contains("epochs"))
    all["epochs"]["from"] = all["steps"]["from"];
  return all;
}

void print_dry_run(const DryRun& plan, const ResolvedSettings& resolved, bool json) {
  const Network& network = plan.network;
  const ClusterOptions cluster = cluster_options(plan.settings, network);
  const std::vector<float> lambda = lambda_per_layer(network, cluster);
  const Json settings = settings_with_origins(plan.settings, resolved);
  const std::vector<Layer>& layers = network.layers();
  std::size_t name_width = 7;
  for (const Layer& layer : layers) name_width = std::max(name_width, layer.name.size() + 2);
  std::string text = fmt::format("{:<18}{:<20}  from\n", "setting", "value");
  for (const auto& [name, one] : settings.items())
    text += printable(fmt::format("{:<18}{:<20}  {}", name, flag_text(one["value"]),
                                  one.value("from", ""))) +
            '\n';
  text += '\n';
  const auto add_line = [&](const std::array<std::string, 5>& cells) {
    text += fmt::format("{:<{}}{:<27}{:<22}{:>10}  {}", cells[0], name_width, cells[1], cells[2],
                        cells[3], cells[4]);
    text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
  };
  add_line({"layer", "operation", "output", "parameters", "clustered"});
  Json stages = Json::array();
  for (const auto& [node, operation, i] : dry_run_lines(network)) {
    const Shape output = node.output.with_batch(plan.settings.optimizer.batch);
    Json& stage = stages.emplace_back(
        Json{{"operation", operation}, {"output", {output.n, output.h, output.w, output.c}}});
    if (i >= 0) stage["layer"] = layers[i].name;
    std::string clustering;
    if (i >= 0 && lambda[i] > 0) {
      const Rows rows = rows_of(output, cluster.mode_of(i), layers[i].dense);
      stage["clustered"] = {{"rows", rows.count}, {"dim", rows.dim}, {"clusters", cluster.k}};
      clustering =
          fmt::format("{} rows of {}, K {}, lambda {}", rows.count, rows.dim, cluster.k, lambda[i]);
    }
    Index count = 0;
    for (const int own : node.parameters) count += network.parameters()[own].trained_values();
    add_line({stage.value("layer", ""), operation, to_string(output),
              count > 0 ? std::to_string(count) : "", clustering});
  }
  const Json result = {{"stages", stages},
                       {"parameters", network.parameter_count()},
                       {"memory_bytes", plan.memory_bytes},
                       {"settings", settings}};
  json ? fmt::print("{}\n", to_text(result))
       : fmt::print("{}memory: {:.0f} MB on the device with the images, and some scratch space\n",
                    text, plan.memory_bytes / 1e6);
}

static void print_scores(const Json& summary) {
  for (const std::string split : {"train", "validation", "test"}) {
    if (summary.contains(split + "_accuracy")) {
      fmt::print("{}", accuracy_lines(summary, split + "_", split + " ",
                                      summary.value(split + "_scored_on",
                                                    summary.value(split + "_count", 0))));
    } else if (summary.contains(split + "_error")) {
      fmt::print("{} error: {:.3f} over {} images\n", split, summary.value(split + "_error", 0.0),
                 summary.value(split + "_count", 0));
    } else if (summary.value(split + "_left_out", 0) > 0) {
      fmt::print("{} score: none\n", split);
    }
    fmt::print("{}", copies_line(summary, split + "_"));
  }
  if (const Json plain = summary.value("plain", Json::object()); plain.contains("test_accuracy"))
    fmt::print("that is through {} concepts; without them the test accuracy was {:.2f}%\n",
               summary.value("concepts", 0), plain.value("test_accuracy", 0.0));
  if (summary.contains("guessed_count"))
    fmt::print(
        "guessed: the classes of {} more images, which no score counts; see predictions.csv\n"
        "unknown: {}, skipped or far from every label\nestimate: {}\n",
        summary.value("guessed_count", 0), counted(summary.value("unknown_count", 0), "image"),
        estimate_in_words(summary));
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
