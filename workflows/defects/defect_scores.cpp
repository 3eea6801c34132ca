#include "workflows/defects/defect_scores.h"

#include <set>

#include "datasets/image_files.h"
#include "models/fitted/held_out.h"
#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

// Pixels are too many to keep, so their distances are counted in narrow bins.
class PixelTally {
 public:
  explicit PixelTally(const DefectRun& run) : run_(run) {}

  void add(const PatchMatches& matches, const std::filesystem::path& mask_file) {
    const int width = run_.good.width;
    const Images like{.height = run_.good.height, .width = width, .channels = 1};
    Decoding decoding = run_.good.decoding;
    decoding.bit_depth = 0;
    const std::vector<std::uint8_t> mask =
        mask_file.empty()
            ? std::vector<std::uint8_t>(like.image_size())
            : decode_images({{ImageFile{mask_file}}}, like, {.decoding = decoding}).pixels;
    // Masks are saved with 1 for a defect as well as with 255.
    const int half = std::ranges::max(mask) / 2;
    for (int at = 0; at < std::ssize(mask); ++at) {
      const int row = at / width, column = at % width;
      const float distance = map_at(run_.layer(), matches.distances, row + 0.5, column + 0.5);
      counts_[std::min(static_cast<int>(distance * bins), bins - 1)][mask[at] > half ? 1 : 0] += 1;
    }
  }

  std::optional<double> auroc() const {
    double good = 0, defective = 0, wins = 0;
    for (const auto& [of_good, of_defective] : counts_) {
      wins += of_defective * (good + of_good / 2);
      good += of_good, defective += of_defective;
    }
    return good * defective > 0 ? std::optional(100 * wins / good / defective) : std::nullopt;
  }

 private:
  static constexpr int bins = 4096;
  const DefectRun& run_;
  std::vector<std::array<double, 2>> counts_{bins};
};

double percent_flagged(const DefectScores::Kind& kind) {
  return 100.0 * kind.flagged / kind.scores.size();
}

}  // namespace

void keep_worst(std::vector<ScoredImage>& worst, const ImageFile& file, const PatchMatches& matches,
                bool missed) {
  constexpr int shown = 6;
  keep_nearest(worst, shown, {missed ? matches.score() : -matches.score(), file, matches});
}

DefectScores::Kind DefectScores::defective() const {
  Kind all{"defective"};
  for (const Kind& kind : std::span(kinds).subspan(1)) {
    all.scores.insert(all.scores.end(), kind.scores.begin(), kind.scores.end());
    all.flagged += kind.flagged;
  }
  return all;
}

Json DefectScores::to_json() const {
  const auto counts = [&](const Kind& kind, bool with_auroc) {
    Json json = {{"count", kind.scores.size()}, {"flagged", kind.flagged}};
    if (with_auroc && !kind.scores.empty()) json["auroc"] = auroc(kinds[0].scores, kind.scores);
    return json;
  };
  const Kind bad = defective();
  Json json = {{"auroc", bad.scores.empty() ? Json() : Json(auroc(kinds[0].scores, bad.scores))},
               {"count", kinds[0].scores.size() + bad.scores.size()},
               {"left_out", left_out},
               {"good", counts(kinds[0], false)},
               {"defective", counts(bad, false)}};
  if (pixel_auroc) json["pixel_auroc"] = *pixel_auroc;
  for (const Kind& kind : std::span(kinds).subspan(1))
    json["kinds"][kind.name] = counts(kind, true);
  return json;
}

std::vector<std::string> DefectScores::in_words() const {
  const Kind bad = defective();
  std::vector<std::string> lines;
  if (!bad.scores.empty())
    lines.push_back(fmt::format(
        "AUROC: {:.1f}%{}", auroc(kinds[0].scores, bad.scores),
        pixel_auroc ? fmt::format(", and {:.1f}% for single pixels", *pixel_auroc) : ""));
  lines.push_back(fmt::format("good images that are flagged: {} of {}, or {:.1f}%",
                              kinds[0].flagged, kinds[0].scores.size(), percent_flagged(kinds[0])));
  if (!bad.scores.empty())
    lines.push_back(fmt::format("defective images that are caught: {} of {}, or {:.1f}%",
                                bad.flagged, bad.scores.size(), percent_flagged(bad)));
  if (left_out > 0)
    lines.push_back("left out, being among the run's good images: " + counted(left_out, "image"));
  return lines;
}

DefectScores score_defects(const DefectRun& run, const DefectTestSet& set, float threshold) {
  for (const std::string& line : set.notes) note("{}", line);
  const auto without_mask = std::ranges::count_if(set.files, [&](const ImageFile& file) {
    return file.label != DefectTestSet::good && set.mask_of(file).empty();
  });
  const auto defective =
      std::ssize(set.files) - std::ranges::count(set.files, DefectTestSet::good, &ImageFile::label);
  if (without_mask > 0 && without_mask < defective)
    note("pixels are not scored, for want of the masks of {}",
         counted(without_mask, "defective image"));
  // Only the very same pixels count as learnt, since under one camera all good parts look alike.
  const std::set<std::uint64_t> learnt(run.good.keys.begin(), run.good.keys.end());
  DefectScores result;
  for (const std::string& name : set.kinds) result.kinds.push_back({name});
  PixelTally pixels(run);
  const auto count = [&](const Images& batch, int i, const PatchMatches& matches) {
    const ImageFile& file = batch.files[i];
    if (learnt.contains(batch.keys[i])) return void(++result.left_out);
    const bool is_good = file.label == DefectTestSet::good;
    result.kinds[file.label].scores.push_back(matches.score());
    result.kinds[file.label].flagged += matches.score() > threshold ? 1 : 0;
    keep_worst(result.highest, file, matches);
    if (!is_good) keep_worst(result.lowest_defective, file, matches, true);
    if (without_mask == 0 && defective > 0) pixels.add(matches, is_good ? "" : set.mask_of(file));
  };
  for (const std::string& problem : run.match(set.files, count)) note("skipped {}", problem);
  if (result.kinds[0].scores.empty())
    throw Error("there are no good test images to score: the run learnt from {}. Give others",
                counted(result.left_out, "image") + " of these");
  result.pixel_auroc = pixels.auroc();
  return result;
}

}  // namespace parsimony
