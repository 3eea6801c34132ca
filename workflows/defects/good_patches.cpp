#include "workflows/defects/good_patches.h"

#include <numeric>

#include "datasets/families.h"
#include "models/fitted/held_out.h"
#include "workflows/defects/patch_file.h"

namespace parsimony {
namespace {

// Copies, and the shots of one part, share a fold. They would make each other look familiar.
Labels folds_of_families(Images& good, std::uint64_t seed) {
  find_families({&good});
  const Labels family = largest_first(good.families);
  const int families = std::ranges::max(family) + 1;
  if (families < 2)
    throw Error("it takes two different good images to say how much good ones differ, and there {}",
                good.count() == 1 ? "is one" : "are only copies of one");
  Labels folds;
  for (const int one : family)
    folds.push_back(static_cast<int>(Random{seed}.permute(one, families) % fold_count));
  return folds;
}

// Tukey's fence.
float far_out_among(std::vector<float> scores) {
  std::ranges::sort(scores);
  const float low = scores[scores.size() / 4], high = scores[(3 * scores.size() - 1) / 4];
  return high + 1.5F * std::max(high - low, 0.1F * high);
}

class GoodPatches {
 public:
  GoodPatches(DefectRun& run, const std::filesystem::path& scratch, std::uint64_t seed)
      : run_(run), file_(scratch, run.layer().output.c), seed_(seed) {}

  void read(std::span<const ImageFile> files) {
    if (std::ssize(files) > INT32_MAX / run_.positions())
      throw Error("{} images are past the limit of {}", files.size(), INT32_MAX / run_.positions());
    // Copies would say nothing more of how good images differ, and yet raise the promise.
    std::set<std::uint64_t> seen;
    int copies = 0;
    const auto keep = [&](const Images& batch, int i, const Points& patches) {
      if (!seen.insert(batch.keys[i]).second) return void(++copies);
      file_.append(patches);
      run_.good.files.push_back(batch.files[i]);
      run_.good.keys.push_back(batch.keys[i]);
      run_.good.labels.push_back(0);
    };
    for (const std::string& problem : run_.for_patches(files, keep)) note("skipped {}", problem);
    if (copies > 0) note("not used, having the pixels of another: {}", counted(copies, "image"));
    if (run_.good.count() == 0)
      throw Error("{}: holds no images that can be read", run_.data.string());
  }

  GoodScores fit() {
    const Labels folds = folds_of_families(run_.good, seed_);
    Stage stage("k-means");
    GoodScores scores{};
    run_.held_out.resize(folds.size());
    for (int fold = 0; fold < fold_count; ++fold) {
      stage.reach(fold, fold_count + 1);
      const Partition parts = part_by_fold(folds, fold);
      if (parts.held_out.empty()) continue;
      const Points centers = centers_of(parts.kept);
      for (const int image : parts.held_out) {
        const PatchMatches matches = matches_of(image, centers);
        run_.held_out[image] = matches.score();
        keep_worst(scores.worst, run_.good.files[image], matches);
      }
    }
    stage.reach(fold_count, fold_count + 1);
    keep_with_examples(centers_of(some_indices(run_.good.count(), run_.good.count(), 0)));
    scores.suspect_above = far_out_among(run_.held_out);
    return scores;
  }

 private:
  std::vector<int> patches_of(const std::vector<int>& images) const {
    const int each = run_.positions();
    std::vector<int> numbers(images.size() * each);
    for (std::size_t i = 0; i < images.size(); ++i)
      std::iota(&numbers[i * each], &numbers[i * each] + each, images[i] * each);
    return numbers;
  }
  Points centers_of(const std::vector<int>& images) const {
    return fit_patch_centers(run_.device(),
                             {run_.layer().output.c, std::bind_front(&PatchFile::select, &file_)},
                             patches_of(images), seed_);
  }
  PatchMatches matches_of(int image, const Points& centers) const {
    return PatchMatches::of(run_.device(), unit_length(file_.select(patches_of({image}))), centers);
  }

  // A centre that is no patch's nearest has nothing to show, and is dropped.
  void keep_with_examples(const Points& centers) {
    std::map<int, std::pair<float, Index>> nearest;
    for (int image = 0; image < run_.good.count(); ++image) {
      const PatchMatches matches = matches_of(image, centers);
      for (int at = 0; at < run_.positions(); ++at) {
        const std::pair<float, Index> patch{matches.distances[at],
                                            Index{image} * run_.positions() + at};
        auto& best = nearest.try_emplace(matches.centers[at], patch).first->second;
        best = std::min(best, patch);
      }
    }
    std::vector<int> used;
    for (const auto& [center, patch] : nearest) {
      used.push_back(center);
      run_.examples.push_back(patch.second);
    }
    run_.centers = centers.select(used);
  }

  DefectRun& run_;
  PatchFile file_;
  std::uint64_t seed_;
};

}  // namespace

GoodScores fit_to_good_images(DefectRun& run, std::span<const ImageFile> files,
                              const std::filesystem::path& scratch, std::uint64_t seed) {
  GoodPatches patches(run, scratch, seed);
  patches.read(files);
  return patches.fit();
}

}  // namespace parsimony
