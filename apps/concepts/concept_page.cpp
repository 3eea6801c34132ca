#include "apps/concepts/concept_page.h"

#include <numeric>

#include "apps/figures/html.h"
#include "apps/figures/pictures.h"
#include "apps/terminal/progress.h"

namespace parsimony {
namespace {

struct Evidence {
  const ClusterSurvey* cluster;
  double amount, share;  // in the class's mean image
};

Json score_centers(Concepts& concepts) {
  const SavedRun& run = concepts.run();
  const bool has_test = concepts.data().test.count() > 0;
  const Images images = has_test ? random_subset(concepts.data().test, affordable_for_concepts(run))
                                 : concepts.sample();
  const std::size_t positions = concepts.clusters().image_rows.count;
  const auto best_of = [](std::span<const float> logits) {
    return std::ranges::max_element(logits) - logits.begin();
  };
  double whole = 0, by_centers = 0, agreeing = 0;
  const double each = 100.0 / images.count();
  std::vector<int> ids;
  ProgressBar bar("scoring");
  infer(run.model(), run.on_device(images), concepts.sheet().without({}, images.count(), ids),
        [&](const Tensor&, const Tensor& y, BatchRange range) {
          const Points logits{concepts.sheet().classes(), y.download()};
          for (int i = 0; i < range.count; ++i) {
            const auto own = best_of(logits[i]),
                       of_centers = best_of(concepts.sheet().logits_of_centers(
                           std::span(ids).subspan(i * positions, positions)));
            whole += own == images.labels[range.first + i] ? each : 0;
            by_centers += of_centers == images.labels[range.first + i] ? each : 0;
            agreeing += own == of_centers ? each : 0;
          }
          bar.show(range.first, images.count());
        });
  return {{"layer", concepts.layer().name},
          {"concepts", concepts.clusters().k},
          {"learned", concepts.clusters().learned()},
          {"split", has_test ? "test" : "training"},
          {"count", images.count()},
          {"accuracy", whole},
          {"accuracy_from_centers", by_centers},
          {"agreement", agreeing}};
}

// The concepts that speak for a class, the strongest first.
std::vector<Evidence> evidence_for(Concepts& concepts, int label) {
  const Index rows =
      std::ranges::count(concepts.sample().labels, label) * concepts.clusters().image_rows.count;
  std::vector<Evidence> all;
  for (const ClusterSurvey& cluster : concepts.survey()) {
    if (const double amount = concepts.sheet().evidence(cluster, label, rows); amount > 0)
      all.push_back({&cluster, amount, 1.0 * cluster.rows_by_class.at(label) / rows});
  }
  std::ranges::stable_sort(all, std::greater{}, &Evidence::amount);
  return all;
}

// A deep position sees more than its patch, so each patch has its whole image below it.
std::string members_picture(Concepts& concepts, const ClusterSurvey& cluster) {
  constexpr int side = 80, columns = 8;
  const Images& images = concepts.sample();
  std::vector<Images> patches, wholes;
  for (const Member& member : cluster.nearest) {
    patches.push_back(draw_member(concepts.layer(), ClusterMode::spatial, member, images, side));
    wholes.push_back(draw_view(images, member.image, std::nullopt, side,
                               box_round(field_of(concepts.layer(), member.row), images, side)));
  }
  Images both = in_a_row(patches, columns);
  std::ranges::copy(in_a_row(wholes, columns).pixels, std::back_inserter(both.pixels));
  both.height *= 2;
  return html::image(both, fmt::format("Members of concept {}", cluster.number));
}

std::string class_section(Concepts& concepts, int label, const std::vector<Evidence>& all) {
  const std::vector<std::string>& classes = concepts.run().record().classes;
  const std::size_t most = std::clamp<std::size_t>(180 / classes.size(), 1, 15);
  double total = 0, shown = 0;
  for (const Evidence& one : all) total += one.amount;
  std::string rows, rest;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto& [cluster, amount, share] = all[i];
    if (i >= most || shown > 0.97 * total) {
      if (amount >= 0.01 * total) rest += fmt::format(" {} ({:+.2f})", cluster->number, amount);
      continue;
    }
    shown += amount;
    rows += fmt::format(
        R"(<div class="cluster concept">{}<p><b>concept {}: {:+.2f}</b><br>{:.0f}% of this class's evidence, from {:.0f}% of its images' area<br>found in: {}</p></div>)"
        "\n",
        members_picture(concepts, *cluster), cluster->number, amount, 100 * amount / total,
        100 * share, html::escape(cluster->dominant_classes(classes)));
  }
  return fmt::format(R"(<h2 id="class-{}">{}</h2>)", label, html::escape(classes[label])) + rows +
         (all.empty() ? html::paragraph("No concept speaks for this class.") : "") +
         (rest.empty() ? "" : html::paragraph("Weaker concepts:" + rest));
}

}  // namespace

ConceptPage concept_page(Concepts& concepts) {
  const SavedRun& run = concepts.run();
  const std::vector<std::string>& classes = run.record().classes;
  Json json = score_centers(concepts);
  const std::string headline = fmt::format(
      "On {} {} images the network scores {:.1f}%, and the centres alone {:.1f}%; they agree on "
      "{:.1f}%.",
      json.value("count", 0), json.value("split", ""), json.value("accuracy", 0.0),
      json.value("accuracy_from_centers", 0.0), json.value("agreement", 0.0));
  std::string links, sections;
  for (int label = 0; label < std::ssize(classes); ++label) {
    const std::vector<Evidence> all = evidence_for(concepts, label);
    Json& listed = json["classes"][classes[label]] = Json::array();
    for (const auto& [cluster, amount, share] : all)
      listed.push_back({{"id", cluster->number}, {"evidence", amount}, {"share", share}});
    links += fmt::format(R"(<a href="#class-{}">{}</a> )", label, html::escape(classes[label]));
    sections += class_section(concepts, label, all);
  }
  const std::string body =
      "<p>" + html::escape(headline) + "</p>" +
      html::paragraph(fmt::format(
          "A concept is one of {} clusters of {}'s positions, from {}. Its evidence is what it "
          "adds "
          "to the class's logit, beyond the mean class's, in that class's mean training image; {} "
          "images were counted.",
          concepts.clusters().k, concepts.layer().name, concepts.clusters().origin(),
          concepts.sample().count())) +
      html::paragraph(
          "Each shows the patches nearest its centre, above their whole images. A position sees "
          "well beyond its box, so look for whatever the whole images share, such as a mark or a "
          "background. parsimony-inspect evaluate RUN --without 3,17 switches concepts off.") +
      R"(<p class="note">)" + links + "</p>" + sections;
  return {html::page(weakly_canonical(run.folder().path / "x").parent_path().filename(), "concepts",
                     body),
          headline, json};
}

}  // namespace parsimony
