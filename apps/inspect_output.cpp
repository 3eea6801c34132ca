#include "apps/inspect_output.h"

#include <fmt/ranges.h>

#include "workflows/explaining/nearest_figure.h"
#include "workflows/runs/scores.h"

namespace parsimony {

Printout printout(const PredictResult& result, const std::string& out) {
  Printout all{Json::array(), "", result.unreadable};
  for (const auto& [image, top] : result.predictions) {
    const Novelty* const novelty =
        result.novelties.empty() ? nullptr : &result.novelties[all.json.size()];
    Json& one = all.json.emplace_back(Json{{"image", image}});
    all.text += (all.text.empty() ? "" : "\n") + printable(image);
    if (novelty && novelty->unknown)
      all.text += "\n  unknown: it is like none of the classes. The nearest are";
    for (const auto& [name, label, probability] : top) {
      one["top"].push_back({{"class", name}, {"label", label}, {"probability", probability}});
      all.text += fmt::format("\n  {:5.1f}%  {}", 100 * probability, printable(name));
    }
    if (novelty) one.update({{"novelty", novelty->score}, {"unknown", novelty->unknown}});
  }
  if (out.empty()) return all;
  const auto unknown = std::ranges::count(result.novelties, true, &Novelty::unknown);
  all.text =
      printable(fmt::format("{}: {} predictions{}", out, all.json.size(),
                            unknown > 0 ? fmt::format(", of which {} are unknown", unknown) : ""));
  return all;
}

// Adds to the JSON, and returns whole lines.
static std::string unknown_lines(const UnknownScore& score, int known, Json& json) {
  json["unknown"] = {
      {"flagged", score.flagged}, {"others", score.others}, {"caught", score.caught}};
  std::string text;
  if (known > 0)
    text += fmt::format("called unknown: {} of those, or {:.1f}%\n", score.flagged,
                        100.0 * score.flagged / known);
  if (score.others == 0) return text;
  json["unknown"]["other_classes"] = score.other_classes;
  if (score.auroc) json["unknown"]["auroc"] = *score.auroc;
  const std::span<const std::string> names(score.other_classes);
  return text +
         fmt::format(
             "of other classes: {}, of which {} are caught as unknown, or {:.1f}%{}\n  {}{}\n",
             counted(score.others, "image"), score.caught, 100.0 * score.caught / score.others,
             score.auroc ? fmt::format("; the AUROC is {:.1f}%", *score.auroc) : "",
             printable(fmt::format(
                 "{}", fmt::join(names.first(std::min<std::size_t>(names.size(), 12)), ", "))),
             names.size() > 12 ? ", and more" : "");
}

Printout printout(const EvaluateResult& result) {
  const Evaluation& score = result.score;
  const bool classifies = result.task == Task::classify;
  Json json = score.count == 0 ? Json::object()
              : classifies     ? accuracies_of(score)
                               : Json{{"error", score.error}};
  json.update({{"count", score.count}, {"left_out", result.left_out}});
  if (result.copies) json["copies"] = *result.copies;
  if (const auto& without = result.without_copies)
    json[classifies ? "accuracy_without_copies" : "error_without_copies"] =
        classifies ? without->accuracy : without->error;
  std::string text =
      (score.count == 0 ? ""
       : classifies     ? accuracy_lines(json, "", "", score.count)
                        : fmt::format("error: {:.3f} over {} images\n", score.error, score.count)) +
      copies_line(json, "");
  if (const auto& guessed = result.guessed) {
    json["guessed"] = {{"accuracy", guessed->accuracy}, {"count", guessed->count}};
    text += fmt::format("  {} {} whose classes the run guessed, and whose labels it never saw\n",
                        result.is_of_guessed
                            ? "that is on"
                            : fmt::format("of those, it is {:.2f}% on", guessed->accuracy),
                        counted(guessed->count, "image"));
  }
  if (result.unknown) text += unknown_lines(*result.unknown, score.count, json);
  text.pop_back();
  for (const auto& [name, of] : result.classes) {
    json["classes"][name] = {{"accuracy", of.accuracy()}, {"count", of.count}};
    text += fmt::format("\n  {:5.1f}% of {:>5}  {}", of.accuracy(), of.count, printable(name));
  }
  return {json, text};
}

Printout printout(const Calibration& result) {
  const std::size_t held_out = std::max(result.of_folds.size(), result.of_validation.size());
  return {{{"centers", result.centers.centers.count()},
           {"held_out", held_out},
           {"logit_scale", result.logit_scale},
           {"scale_fitted_on", result.scale_fitted_on}},
          fmt::format("class centres: {}, with a threshold from {}\nconfidence: {}",
                      result.centers.centers.count(), counted(held_out, "held-out image"),
                      result.scale_fitted_on > 0
                          ? "calibrated on " + counted(result.scale_fitted_on, "image")
                          : "not calibrated, for want of validation images")};
}

Printout printout(const DefectVerdicts& result, const std::string& table) {
  Printout all{Json::array(), fmt::format("threshold: {:.3f}", result.threshold),
               result.unreadable};
  for (const auto& [image, novelty, defective, worst_at] : result.images) {
    all.json.push_back(
        {{"image", image}, {"novelty", novelty}, {"defective", defective}, {"worst_at", worst_at}});
    all.text += fmt::format("\n{:.3f}  {:<9}  {}", novelty, defective ? "defective" : "good",
                            printable(image));
  }
  if (!table.empty())
    all.text = printable(
        fmt::format("{}: {}, of which {} are defective", table, counted(all.json.size(), "image"),
                    std::ranges::count(result.images, true, &DefectVerdicts::OfImage::defective)));
  return all;
}

Printout printout(const DefectScores& result) {
  std::string text = fmt::format("{}", fmt::join(result.in_words(), "\n"));
  for (const DefectScores::Kind& kind : std::span(result.kinds).subspan(1))
    text += fmt::format("\n  {:>5} of {:>5}  {}", kind.flagged, kind.scores.size(),
                        printable(kind.name));
  return {result.to_json(), text};
}

Printout printout(const ClusterFigureResult& result, const ClusterFigureOptions& options) {
  const char* const mode = mode_name(result.used.mode);
  Json rows = Json::array();
  std::string text = printable(
      fmt::format("{}: the {} {} of {} {} clusters in use, from {}", options.out,
                  result.rows.size(), options.order == ClusterOrder::purest ? "purest" : "largest",
                  result.in_use, mode, result.used.origin));
  for (const auto& [cluster, classes, paths] : result.rows) {
    rows.push_back({{"cluster", cluster.number},
                    {"size", cluster.size},
                    {"classes", classes},
                    {"members", Json::array()}});
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const Member& member = cluster.nearest[i];
      rows.back()["members"].push_back({{"image", member.image},
                                        {"path", paths[i]},
                                        {"row", member.row},
                                        {"distance", member.distance}});
    }
    text += fmt::format("\ncluster {:>3}: {:>8} rows; {}", cluster.number, cluster.size,
                        printable(classes));
  }
  return {{{"out", options.out},
           {"mode", mode},
           {"learned", result.used.learned},
           {"in_use", result.in_use},
           {"clusters", rows}},
          text};
}

Printout printout(const NmiResult& result) {
  std::string text =
      fmt::format("NMI of {} on {} {} images: {:.4f} (K = {}, k-means on {} images)", result.layer,
                  result.count, split_name(result.split), result.nmi, result.k, result.fitted_on);
  if (result.learned_nmi)
    text += fmt::format("\nNMI of the learned {} centres: {:.4f}", mode_name(result.learned_mode),
                        *result.learned_nmi);
  return {result.to_json(), text};
}

Printout printout(const FeatureResult& result, const std::string& out) {
  const auto& [rows, columns, table] = result;
  return {{{"out", out}, {"rows", rows}, {"columns", columns}, {"table", table}},
          printable(fmt::format("{}: {} x {}; each row's path and label are in {}", out, rows,
                                columns, table))};
}

Printout printout(const AssignResult& result, const std::string& out) {
  const auto& [mode, k, learned, origin] = result.used;
  return {{{"out", out}, {"count", result.count}, {"clusters", k}, {"learned", learned}},
          printable(fmt::format("{}: {} images in {} {} clusters, from {}", out, result.count, k,
                                mode_name(mode), origin))};
}

static Json sum_to_json(const Explanation::Sum& sum, const std::vector<std::string>& classes) {
  Json parts = Json::array();
  for (const Explanation::Part& part : sum.parts)
    parts.push_back({{"id", part.id}, {"contribution", part.contribution}, {"share", part.share}});
  return {{"class", classes[sum.label]}, {"probability", sum.probability},
          {"logit", sum.logit},          {"bias", sum.bias},
          {"concepts", parts},           {"remainder", sum.remainder}};
}

static std::string parts_in_words(const Explanation::Sum& sum) {
  constexpr std::size_t most = 5;
  std::string text;
  double others = 0;
  for (std::size_t i = 0; i < sum.parts.size(); ++i) {
    const auto& [id, share, contribution] = sum.parts[i];
    if (i >= most) others += contribution;
    if (i < most)
      text += fmt::format("\n  {:+6.2f}  concept {}, {:.0f}% of the image", contribution, id,
                          100 * share);
  }
  return text + fmt::format("\n  {:+6.2f}  other concepts\n  {:+6.2f}  bias\n  {:+6.2f}  remainder",
                            in_hundredths(others), in_hundredths(sum.bias),
                            in_hundredths(sum.remainder));
}

static Json nearest_to_json(const NearestImages& why, const std::vector<std::string>& classes) {
  const auto of_class = [&](const NearestImages::Class& one) {
    return Json{{"class", classes[one.label]}, {"probability", one.probability}};
  };
  const auto of_image = [&](const TrainingImage& one) {
    return Json{{"image", one.path}, {"class", classes[one.label]}, {"guessed", one.is_guessed}};
  };
  const auto place = [&](int patch) { return Json{patch / why.columns, patch % why.columns}; };
  Json json = of_class(why.top[0]), copies = Json::array(), nearest = Json::array();
  if (why.top.size() > 1) json["runner_up"] = of_class(why.top[1]);
  if (why.novelty) json.update({{"novelty", *why.novelty}, {"unknown", why.is_unknown}});
  for (const TrainingImage& copy : why.copies) copies.push_back(of_image(copy));
  for (const NearestImages::Near& near : why.nearest) {
    Json matches = Json::array();
    for (const auto& [patch, its_patch, similarity] : near.matches)
      matches.push_back(
          {{"patch", place(patch)}, {"its_patch", place(its_patch)}, {"similarity", similarity}});
    nearest.emplace_back(of_image(near.image))
        .update({{"rank", near.rank}, {"similarity", near.similarity}, {"matches", matches}});
  }
  json.update({{"copies", copies}, {"grid", {why.rows, why.columns}}, {"nearest", nearest}});
  return json;
}

static std::string nearest_in_words(const NearestImages& why,
                                    const std::vector<std::string>& classes) {
  const auto label_of = [&](const TrainingImage& one) {
    return printable(label_in_words(one, classes));
  };
  std::string text = printable(verdict_in_words(why, classes));
  for (const TrainingImage& copy : why.copies)
    text += fmt::format("\n  the run was trained on it as {}: {}", label_of(copy),
                        printable(copy.path));
  std::size_t width = std::string_view("class").size();
  for (const NearestImages::Near& near : why.nearest)
    width = std::max(width, label_of(near.image).size());
  const auto add_row = [&](const auto& rank, const std::string& similarity,
                           const std::string& label, const std::string& path) {
    text += fmt::format("\n  {:>5}  {:>10}  {:<{}}  {}", rank, similarity, label, width, path);
  };
  add_row("rank", "similarity", "class", "training image");
  for (const NearestImages::Near& near : why.nearest)
    add_row(near.rank, fmt::format("{:.2f}", near.similarity), label_of(near.image),
            printable(near.image.path));
  return text;
}

Printout printout(const ExplainResult& result) {
  Printout all{Json::array(), "", result.unreadable};
  for (const auto& [image, why] : result.nearest_images) {
    all.json.emplace_back(Json{{"image", image}}).update(nearest_to_json(why, result.classes));
    all.text += (all.text.empty() ? "" : "\n") + printable(image) + ": " +
                nearest_in_words(why, result.classes);
  }
  for (const auto& [image, why] : result.explanations) {
    Json& one = all.json.emplace_back(Json{{"image", image}});
    one.update(sum_to_json(why.best, result.classes));
    one.update({{"runner_up", sum_to_json(why.runner_up, result.classes)}, {"positions", why.ids}});
    all.text += (all.text.empty() ? "" : "\n") +
                printable(fmt::format("{}: {} with a logit of {:.2f}, ahead of {} with {:.2f}",
                                      image, result.classes[why.best.label], why.best.logit,
                                      result.classes[why.runner_up.label], why.runner_up.logit)) +
                parts_in_words(why.best);
  }
  return all;
}

Printout printout(const ConceptSummary& result, const std::string& out) {
  Json json = {{"layer", result.layer},
               {"concepts", result.k},
               {"learned", result.learned},
               {"split", result.split},
               {"count", result.count},
               {"accuracy", result.accuracy},
               {"accuracy_from_centers", result.accuracy_from_centers},
               {"agreement", result.agreement}};
  for (const auto& [name, concepts] : result.classes) {
    Json& listed = json["classes"][name] = Json::array();
    for (const auto& [id, evidence, share] : concepts)
      listed.push_back({{"id", id}, {"evidence", evidence}, {"share", share}});
  }
  json["out"] = out;
  return {json, result.headline() + "\n" + printable("concepts: " + out)};
}

void print(const Printout& result, bool json) {
  const auto& [values, text, unreadable] = result;
  if (!values.empty()) fmt::print("{}\n", json ? to_text(values) : text);
  if (unreadable.empty()) return;
  if (values.empty() && unreadable.size() == 1) throw Error("{}", unreadable[0]);
  for (const std::string& problem : unreadable) note("{}", problem);
  throw Error("{} of {} images could not be read", unreadable.size(),
              unreadable.size() + values.size());
}

}  // namespace parsimony
