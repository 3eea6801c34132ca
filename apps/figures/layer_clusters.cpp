#include "apps/figures/layer_clusters.h"

#include <fmt/ranges.h>

#include "apps/terminal/progress.h"
#include "engine/clustering/kmeans.h"

namespace parsimony {
namespace {

Rows batch_rows(Rows image_rows, int images) {
  image_rows.count *= images;
  return image_rows;
}

class ClusterTally {
 public:
  ClusterTally(const LayerClusters& clusters, int members)
      : of_(clusters), members_(members), clusters_(clusters.k) {
    if (members > 0) centers_ = clusters.centers.download();
    for (int k = 0; k < clusters.k; ++k) clusters_[k].number = k;
  }

  void add_batch(Device& device, const Tensor& y, BatchRange range,
                 const std::vector<int>& classes) {
    const std::vector<int> labels = of_.assign(device, y);
    const std::vector<float> values = members_ > 0 ? y.download() : std::vector<float>{};
    const Rows& rows = of_.image_rows;
    for (Index i = 0; i < range.count; ++i) {
      const int image = range.first + static_cast<int>(i);
      for (int row = 0; row < rows.count; ++row) {
        ClusterSurvey& cluster = clusters_[labels[i * rows.count + row]];
        ++cluster.size;
        ++cluster.rows_by_class[classes[image]];
        if (members_ > 0) consider(cluster, image, row, &values[i * rows.size() + rows.start(row)]);
      }
    }
  }

  std::vector<ClusterSurvey> finish() {
    std::erase_if(clusters_, [](const ClusterSurvey& cluster) { return cluster.size == 0; });
    std::ranges::stable_sort(clusters_, std::greater{}, &ClusterSurvey::size);
    return std::move(clusters_);
  }

 private:
  void consider(ClusterSurvey& cluster, int image, int row, const float* values) const {
    const Rows& rows = of_.image_rows;
    std::vector<Member>& nearest = cluster.nearest;
    const float limit = std::ssize(nearest) == members_ ? nearest.back().distance : INFINITY;
    const float* center = &centers_[Index{cluster.number} * rows.dim];
    Member member{image, row, 0};
    for (Index d = 0; d < rows.dim && member.distance < limit; ++d) {
      const float difference = values[d * rows.interleave] - center[d];
      member.distance += difference * difference;
    }
    if (!(member.distance < limit)) return;
    if (const auto same_image = std::ranges::find(nearest, image, &Member::image);
        same_image != nearest.end()) {
      if (same_image->distance <= member.distance) return;
      nearest.erase(same_image);
    }
    for (Index d = 0; of_.mode == ClusterMode::channel && d < rows.dim; ++d)
      member.map.push_back(values[d * rows.interleave]);
    const auto place = std::ranges::upper_bound(nearest, member.distance, {}, &Member::distance);
    nearest.insert(place, std::move(member));
    if (std::ssize(nearest) > members_) nearest.pop_back();
  }

  const LayerClusters& of_;
  int members_;
  std::vector<float> centers_;
  std::vector<ClusterSurvey> clusters_;
};

}  // namespace

std::vector<int> LayerClusters::assign(Device& device, const Tensor& y) const {
  const Rows rows = batch_rows(image_rows, y.shape().n);
  const Buffer<int> labels(device, rows.count);
  device.run(Assign{rows, k, y.data(), centers.data(), labels.data()});
  return labels.download();
}

ClusterMode usual_mode(const SavedRun& run, int layer) {
  const ClusterMode mode = run.mode_of(layer);
  return mode == ClusterMode::none ? ClusterMode::spatial : mode;
}

std::optional<LayerClusters> learned_clusters(const SavedRun& run, int layer) {
  const std::vector<float> centers = run.learned_centers(layer);
  if (centers.empty()) return std::nullopt;
  const Layer& of = run.network().layers()[layer];
  const ClusterMode mode = of.dense ? ClusterMode::sample : usual_mode(run, layer);
  return LayerClusters{layer,
                       mode,
                       rows_of(of.output, mode),
                       static_cast<int>(centers.size() / rows_of(of.output, mode).dim),
                       {run.device(), centers}};
}

LayerClusters fit_clusters(const SavedRun& run, const Images& images, int layer, ClusterMode mode,
                           const FitOptions& options) {
  const Layer& of = run.network().layers()[layer];
  if (of.dense) mode = ClusterMode::sample;
  const Rows image_rows = rows_of(of.output, mode);
  const Images sample =
      random_subset(images,
                    std::max<Index>(options.max_bytes / sizeof(float) / image_rows.size(),
                                    ceil_div(options.k, image_rows.count)),
                    options.seed);
  const Tensor x(run.device(), of.output.with_batch(sample.count()));
  infer_layer(run.model(), run.on_device(sample), layer, run.inference(sample.count()),
              [&](const Tensor& y, BatchRange range) {
                run.device().run(Scale{.count = range.count * image_rows.size(),
                                       .x = y.data(),
                                       .y = x.data() + range.first * image_rows.size()});
              });
  KMeans result = kmeans(run.device(), batch_rows(image_rows, sample.count()), x.data(), options.k,
                         options.seed, options.iterations);
  return {layer, mode, image_rows, options.k, std::move(result.centers), sample.count()};
}

LayerClusters fresh_clusters(const SavedRun& run, const Images& images, int layer, ClusterMode mode,
                             int k, std::uint64_t seed) {
  const bool by_image = mode == ClusterMode::sample || run.network().layers()[layer].dense;
  return fit_clusters(
      run, images, layer, mode,
      {.k = k, .max_bytes = Index{by_image ? 256 : 64} << 20, .iterations = 100, .seed = seed});
}

std::string ClusterSurvey::dominant_classes(const std::vector<std::string>& names,
                                            std::size_t most) const {
  std::vector<std::pair<int, Index>> classes(rows_by_class.begin(), rows_by_class.end());
  std::ranges::stable_sort(classes, std::greater{}, &std::pair<int, Index>::second);
  std::vector<std::string> parts;
  for (const auto& [label, rows] : classes) {
    if (parts.empty() || (parts.size() < most && 20 * rows >= size))
      parts.push_back(fmt::format("{} {:.0f}%", names[label], 100.0 * rows / size));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<std::vector<ClusterSurvey>> survey(const SavedRun& run, const Images& images,
                                               const std::vector<const LayerClusters*>& layers,
                                               int members) {
  run.device().trim();
  std::vector<ClusterTally> tallies;
  tallies.reserve(layers.size());
  for (const LayerClusters* clusters : layers) tallies.emplace_back(*clusters, members);
  const int last = std::ranges::max(layers, {}, &LayerClusters::layer)->layer;
  ProgressBar bar("assigning");
  Inference inference = run.inference(images.count());
  inference.observed = [&](int layer) {
    return std::ranges::count(layers, layer, &LayerClusters::layer) > 0;
  };
  inference.observe = [&](int layer, const Tensor& y, BatchRange range) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (layers[i]->layer == layer) tallies[i].add_batch(run.device(), y, range, images.labels);
    }
    bar.show(range.first, images.count());
    return layer < last;
  };
  infer(run.model(), run.on_device(images), inference);
  std::vector<std::vector<ClusterSurvey>> results(layers.size());
  std::ranges::transform(tallies, results.begin(), &ClusterTally::finish);
  return results;
}

double nmi_with_classes(const std::vector<ClusterSurvey>& clusters) {
  PairCounts counts;
  for (const ClusterSurvey& cluster : clusters) {
    for (const auto& [label, rows] : cluster.rows_by_class) counts[{cluster.number, label}] = rows;
  }
  return normalized_mutual_information(counts);
}

Evaluation evaluate_quantized(const SavedRun& run, const ImageSet& images,
                              const LayerClusters& clusters) {
  Device& device = run.device();
  Inference inference = run.inference(images.count());
  inference.observed = [&](int layer) { return layer == clusters.layer; };
  inference.observe = [&](int, const Tensor& y, BatchRange) {
    // The penalty's gradient at scale -1 is centre - x, which added to x leaves the centre.
    const Buffer<int> labels(device, clusters.assign(device, y));
    const Buffer<float> unused_penalty(device, 1);
    device.run(ClusterPenalty{batch_rows(clusters.image_rows, y.shape().n), y.data(),
                              clusters.centers.data(), labels.data(), -1, unused_penalty.data(),
                              y.data(), Write::accumulate});
    return true;
  };
  return evaluate(run.model(), images, inference);
}

}  // namespace parsimony
