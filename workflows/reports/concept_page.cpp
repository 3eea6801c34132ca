#include "workflows/reports/concept_page.h"

#include "workflows/figures/html.h"
#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

ConceptSummary score_centers(Concepts& concepts) {
  const SavedRun& run = concepts.run();
  const Images test = concepts.test_images();
  const bool has_test = test.count() > 0;
  const Images images =
      has_test ? random_subset(test, affordable_for_concepts(run)) : concepts.sample();
  const std::size_t positions = concepts.clusters().image_rows.count;
  const auto best_of = [](std::span<const float> logits) {
    return std::ranges::max_element(logits) - logits.begin();
  };
  ConceptSummary summary{concepts.layer().name, concepts.clusters().k,
                         concepts.clusters().learned(), has_test ? "test" : "training",
                         images.count()};
  const double each = 100.0 / images.count();
  std::vector<int> ids;
  Stage stage("scoring");
  infer(run.model(), run.on_device(images), concepts.sheet().without({}, images.count(), ids),
        [&](const Tensor&, const Tensor& y, BatchRange range) {
          const Points logits{concepts.sheet().classes(), y.download()};
          for (int i = 0; i < range.count; ++i) {
            const auto own = best_of(logits[i]),
                       of_centers = best_of(concepts.sheet().logits_of_centers(
                           std::span(ids).subspan(i * positions, positions)));
            summary.accuracy += own == images.labels[range.first + i] ? each : 0;
            summary.accuracy_from_centers +=
                of_centers == images.labels[range.first + i] ? each : 0;
            summary.agreement += own == of_centers ? each : 0;
          }
          stage.reach(range.first, images.count());
        });
  return summary;
}

std::vector<ConceptEvidence> evidence_for(Concepts& concepts, int label) {
  const Index rows =
      std::ranges::count(concepts.sample().labels, label) * concepts.clusters().image_rows.count;
  std::vector<ConceptEvidence> all;
  for (const ClusterSurvey& cluster : concepts.survey()) {
    if (const double amount = concepts.sheet().evidence(cluster, label, rows); amount > 0)
      all.push_back({cluster.number, amount, 1.0 * cluster.rows_by_class.at(label) / rows});
  }
  std::ranges::stable_sort(all, std::greater{}, &ConceptEvidence::evidence);
  return all;
}

// A deep position sees more than its patch, so each patch has its whole image below it.
Json members_picture(Concepts& concepts, const ClusterSurvey& cluster) {
  constexpr int side = 80, columns = 8;
  const Images& images = concepts.sample();
  std::vector<Images> patches, wholes;
  for (const Member& member : cluster.nearest) {
    patches.push_back(draw_member(concepts.layer(), ClusterMode::spatial, member, images, side));
    wholes.push_back(draw_view(images, member.image, std::nullopt, side,
                               box_round(field_of(concepts.layer(), member.row), side)));
  }
  Images both = in_a_row(patches, columns);
  std::ranges::copy(in_a_row(wholes, columns).pixels, std::back_inserter(both.pixels));
  both.height *= 2;
  return html::image(both, fmt::format("Members of concept {}", cluster.number));
}

Json class_section(Concepts& concepts, int label, const std::vector<ConceptEvidence>& all) {
  const std::vector<std::string>& classes = concepts.run().record().classes;
  const std::size_t most = std::clamp<std::size_t>(180 / classes.size(), 1, 15);
  double total = 0, shown = 0;
  for (const ConceptEvidence& one : all) total += one.evidence;
  Json rows = Json::array();
  std::string weaker;
  for (const auto& [id, evidence, share] : all) {
    if (rows.size() >= most || shown > 0.97 * total) {
      if (evidence >= 0.01 * total) weaker += fmt::format(" {} ({:+.2f})", id, evidence);
      continue;
    }
    shown += evidence;
    const ClusterSurvey& cluster =
        *std::ranges::find(concepts.survey(), id, &ClusterSurvey::number);
    rows.push_back({{"picture", members_picture(concepts, cluster)},
                    {"id", id},
                    {"evidence", fmt::format("{:+.2f}", evidence)},
                    {"of_evidence", std::lround(100 * evidence / total)},
                    {"of_area", std::lround(100 * share)},
                    {"found_in", cluster.dominant_classes(classes)}});
  }
  return {{"label", label}, {"name", classes[label]}, {"shown", rows}, {"weaker", weaker}};
}

}  // namespace

std::string ConceptSummary::headline() const {
  return fmt::format(
      "On {} {} images the network scores {:.1f}%, and the centres alone {:.1f}%; they agree on "
      "{:.1f}%.",
      count, split, accuracy, accuracy_from_centers, agreement);
}

ConceptSummary summarize(Concepts& concepts) {
  ConceptSummary summary = score_centers(concepts);
  for (const std::string& name : concepts.run().record().classes)
    summary.classes.emplace_back(name,
                                 evidence_for(concepts, static_cast<int>(summary.classes.size())));
  return summary;
}

std::string concept_page(Concepts& concepts, const ConceptSummary& summary) {
  Json values = {{"headline", summary.headline()},
                 {"k", summary.k},
                 {"layer", summary.layer},
                 {"origin", concepts.clusters().origin()},
                 {"count", concepts.sample().count()}};
  for (int label = 0; label < std::ssize(summary.classes); ++label)
    values["classes"].push_back(class_section(concepts, label, summary.classes[label].second));
  return html::page(concepts.run().folder().name(), "concepts", std::move(values));
}

}  // namespace parsimony
