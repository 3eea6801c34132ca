#include "workflows/explaining/nearest_images.h"

#include <numeric>

#include "engine/clustering/neighbours.h"
#include "models/fitted/matching_patches.h"
#include "workflows/inspect/open_run.h"

namespace parsimony {

static std::vector<NearestImages::Class> likeliest_three(const SavedRun& run,
                                                         std::span<const float> logits) {
  logits = logits.first(run.record().classes.size());
  const auto odds = [&, top = double{std::ranges::max(logits)}](float logit) {
    return std::exp(run.logit_scale() * (logit - top));
  };
  double total = 0;
  for (const float logit : logits) total += odds(logit);
  std::vector<NearestImages::Class> top;
  for (const int label : top_k(logits, 3)) top.push_back({label, odds(logits[label]) / total});
  return top;
}

ImageSearch::ImageSearch(const SavedRun& run, const Data& data, int threads)
    : run_(run), images_(data.train), given_(data.train.count()), named_(data.guessed) {
  std::vector<int> guessed;
  for (int i = 0; i < data.unlabeled.count(); ++i) {
    if (data.unlabeled.labels[i] >= 0) guessed.push_back(i);
  }
  images_.append(data.unlabeled.select(guessed));
  for (const Layer& layer : run.network().layers()) {
    if (!layer.dense && layer.output.h * layer.output.w > 1) patch_layer_ = &layer;
  }
  const FrozenFeatures features(run.model(), feature_node(run.network()), run.preprocessing(),
                                {.threads = threads});
  features_ = unit_length(features.of(images_));
}

std::vector<NearestImages> ImageSearch::explain(const Images& asked) {
  const TrainedModel::Outputs outputs = run_.outputs_of(asked, run_.inference(asked.count()));
  std::vector<NearestImages> all(asked.count());
  if (const std::optional<Calibration>& calibration = run_.calibration()) {
    const std::vector<float> novelty =
        calibration->centers.novelty_of(run_.device(), outputs.features);
    const float threshold = calibration->threshold(usual_flag_rate);
    for (int i = 0; i < asked.count(); ++i) {
      all[i].novelty = novelty[i];
      all[i].is_unknown = novelty[i] > threshold;
    }
  }
  for_each_product(run_.device(), unit_length(outputs.features), features_,
                   [&](int i, std::span<const float> cosines) {
                     all[i].top = likeliest_three(run_, outputs.logits[i]);
                     find_nearest(cosines, asked.checksum(i), all[i]);
                   });
  for (int i = 0; patch_layer_ && i < asked.count(); ++i)
    match_patches(asked.select({&i, 1}), all[i]);
  return all;
}

TrainingImage ImageSearch::describe(int number) const {
  return {number, path_of(images_, number), images_.labels[number],
          number >= given_ || (!named_.empty() && named_.contains(images_.files[number].path))};
}

void ImageSearch::find_nearest(std::span<const float> cosines, std::uint32_t checksum,
                               NearestImages& why) const {
  std::vector<int> order(images_.count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int number) { return cosines[number]; });
  std::set<int> unseen;
  for (const NearestImages::Class& one : why.top) {
    if (std::ranges::count(images_.labels, one.label) > 0) unseen.insert(one.label);
  }
  int rank = 0;
  for (const int number : order) {
    // The cosine guards against a checksum that is the same by chance.
    if (cosines[number] > 0.99F && images_.checksum(number) == checksum) {
      why.copies.push_back(describe(number));
      continue;
    }
    ++rank;
    const bool is_first_of_class = unseen.erase(images_.labels[number]) > 0;
    if (is_first_of_class || why.nearest.size() + unseen.size() < NearestImages::most_images)
      why.nearest.push_back({describe(number), rank, cosines[number]});
  }
}

std::vector<Points> ImageSearch::patches_of(const Images& some) const {
  const Points rows =
      extract_features(run_.model(), on_device(run_.device(), some, run_.preprocessing()),
                       patch_layer_->node, run_.inference(some.count()));
  std::vector<Points> all;
  all.reserve(some.count());
  for (int i = 0; i < some.count(); ++i)
    all.push_back(unit_length({patch_layer_->output.c, {rows[i].begin(), rows[i].end()}}));
  return all;
}

void ImageSearch::match_patches(const Images& one_image, NearestImages& why) {
  constexpr Index most_values_kept = 16 << 20;
  if (std::ssize(known_patches_) * patch_layer_->output.size() > most_values_kept)
    known_patches_.clear();
  std::vector<int> missing;
  for (const NearestImages::Near& near : why.nearest) {
    if (!known_patches_.contains(near.image.number)) missing.push_back(near.image.number);
  }
  if (!missing.empty()) {
    std::vector<Points> computed = patches_of(images_.select(missing));
    for (std::size_t i = 0; i < missing.size(); ++i)
      known_patches_.emplace(missing[i], std::move(computed[i]));
  }

  const Points patches = patches_of(one_image)[0];
  std::vector<ComparedImage> compared;
  compared.reserve(why.nearest.size());
  for (const NearestImages::Near& near : why.nearest)
    compared.push_back(
        {counterparts_of(run_.device(), patches, known_patches_.at(near.image.number)),
         near.image.label != why.top[0].label});
  why.rows = patch_layer_->output.h;
  why.columns = patch_layer_->output.w;
  why.patches = telling_patches(compared, why.columns, NearestImages::most_patches);
  for (std::size_t i = 0; i < compared.size(); ++i) {
    for (const int patch : why.patches) {
      if (const Counterpart& other = compared[i].counterparts[patch]; other.is_mutual)
        why.nearest[i].matches.push_back({patch, other.patch, other.similarity});
    }
  }
}

}  // namespace parsimony
