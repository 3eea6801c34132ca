#include "models/fitted/layer_clusters.h"

#include <fmt/ranges.h>

#include "engine/clustering/kmeans.h"
#include "engine/clustering/neighbours.h"
#include "engine/clustering/seeding.h"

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
    const float limit = distance_to_beat(nearest, members_);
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
    keep_nearest(nearest, members_, std::move(member));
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

LayerClusters fit_clusters(const TrainedModel& trained, const Images& images, int layer,
                           ClusterMode mode, const FitOptions& options) {
  const Layer& of = trained.network().layers()[layer];
  if (of.dense) mode = ClusterMode::sample;
  const Rows image_rows = rows_of(of.output, mode);
  const Images sample =
      random_subset(images,
                    std::max<Index>(options.max_bytes / sizeof(float) / image_rows.size(),
                                    ceil_div(options.k, image_rows.count)),
                    options.seed);
  const Points x = extract_features(trained.model(), trained.on_device(sample), of.node,
                                    trained.inference(sample.count(), "features"));
  Stage stage("k-means");
  int iteration = 0;
  const auto watch = [&](const Labels&) {
    stage.reach(iteration++, options.iterations);
    return true;
  };
  Device& device = trained.device();
  const Rows rows = batch_rows(image_rows, sample.count());
  const DeviceInput input(device, x.values);
  const KMeans result =
      kmeans(device, rows, input.data(),
             {.k = options.k,
              .max_iterations = options.iterations,
              .start = kmeans_plus_plus(device, rows, input.data(), options.k, options.seed),
              .watch = watch});
  return {layer, mode, image_rows, options.k, {device, result.centers.values}, sample.count()};
}

LayerClusters fresh_clusters(const TrainedModel& trained, const Images& images, int layer,
                             ClusterMode mode, int k, std::uint64_t seed) {
  const bool by_image = mode == ClusterMode::sample || trained.network().layers()[layer].dense;
  return fit_clusters(
      trained, images, layer, mode,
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

std::vector<std::vector<ClusterSurvey>> survey(const TrainedModel& trained, const Images& images,
                                               const std::vector<const LayerClusters*>& layers,
                                               int members) {
  trained.device().trim();
  std::vector<ClusterTally> tallies;
  tallies.reserve(layers.size());
  for (const LayerClusters* clusters : layers) tallies.emplace_back(*clusters, members);
  const int last = std::ranges::max(layers, {}, &LayerClusters::layer)->layer;
  Inference inference = trained.inference(images.count(), "assigning");
  inference.observed = [&](int layer) {
    return std::ranges::count(layers, layer, &LayerClusters::layer) > 0;
  };
  inference.observe = [&](int layer, const Tensor& y, BatchRange range) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (layers[i]->layer == layer)
        tallies[i].add_batch(trained.device(), y, range, images.labels);
    }

    return layer < last;
  };
  infer(trained.model(), trained.on_device(images), inference);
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

Evaluation evaluate_quantized(const TrainedModel& trained, const ImageSet& images,
                              const LayerClusters& clusters) {
  Device& device = trained.device();
  Inference inference = trained.inference(images.count());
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
  return evaluate(trained.model(), images, inference);
}

}  // namespace parsimony
