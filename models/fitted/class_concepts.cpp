#include "models/fitted/class_concepts.h"

#include "engine/clustering/kmeans.h"
#include "models/fitted/last_layer.h"

#include "datasets/splits.h"
#include "engine/training/through_centers.h"

namespace parsimony {
namespace {

constexpr Index most_position_bytes = Index{1} << 30;
constexpr std::string_view set_aside = "state.plain.";

// By class, the positions of one image after another: as it is, and then twice as training may show
// it. A large set gives only some of its images.
std::map<int, Points> positions_by_class(const Model& model, const Images& images,
                                         const Preprocessing& preprocessing,
                                         const TrainingOptions& options) {
  const int layer = mean_head_of(model.network()).layer;
  const Shape& shape = model.network().layers()[layer].output;
  const auto [flip, crop, least_area] = options.augmentation;
  const double affordable =
      1.0 * most_position_bytes / sizeof(float) / shape.size() / images.count();
  const int views = (flip || crop > 0 || least_area < 1) && affordable >= 3 ? 3 : 1;
  const Images some =
      affordable >= 1
          ? images
          : images.select(stratified_split(images.labels, 1 - affordable, options.seed).kept);
  const ImageSet set = on_device(model.device(), some, preprocessing);
  std::map<int, Points> positions;
  Stage stage("concepts");
  for (int view = 0; view < views; ++view) {
    const Inference inference{.batch = std::min(options.batch, some.count()),
                              .augmentation = view > 0 ? options.augmentation : Augmentation{},
                              .random = Random{options.seed}.fork(view)};
    extract_features(
        model, set, model.network().layers()[layer].node, inference,
        [&](int first, const Points& batch) {
          for (int i = 0; i < batch.count(); ++i) {
            std::vector<float>& to =
                positions.try_emplace(some.labels[first + i], Points{shape.c}).first->second.values;
            to.insert(to.end(), batch[i].begin(), batch[i].end());
          }
          stage.reach(Index{view} * some.count() + first, Index{views} * some.count());
        });
  }
  return positions;
}

// One k-means over all the classes would give look-alikes the same centres.
Points centers_by_class(Device& device, const std::map<int, Points>& positions, int k,
                        std::uint64_t seed) {
  Points centers{positions.begin()->second.dim};
  for (const auto& [label, rows] : positions) {
    const int own = std::max(1, std::min<int>(k / std::ssize(positions), rows.count() / 4));
    std::ranges::copy(means_of(rows, cluster_by_sample(device, rows, own, seed, 30)).values,
                      std::back_inserter(centers.values));
    device.trim();
  }
  return centers;
}

}  // namespace

std::unique_ptr<Model> train_through_centers(const Model& plain, const Images& images,
                                             const Preprocessing& preprocessing,
                                             const TrainingOptions& options) {
  Device& device = plain.device();
  device.trim();
  note("finding each class's concepts, and training the last layer through them");
  const std::map<int, Points> positions = positions_by_class(plain, images, preprocessing, options);
  const Points centers = centers_by_class(device, positions, options.cluster.k, options.seed);

  Network network = plain.network();
  const Shape map = network.layers()[mean_head_of(network).layer].output;
  classify_through_centers(network, centers.count());
  auto model = std::make_unique<Model>(device, network);
  for (std::size_t i = 0; i < plain.parameters().size(); ++i)
    model->parameters()[i].upload(plain.parameters()[i].download());
  model->use_bytes(plain.uses_bytes());
  model->parameters().back().upload(centers.values);

  Points means{centers.dim};
  Labels labels;
  for (const auto& [label, rows] : positions) {
    const Labels nearest = nearest_centers(device, rows, centers);
    const int first = means.count(), per_image = map.h * map.w;
    labels.resize(first + rows.count() / per_image, label);
    means.values.resize(labels.size() * means.dim);
    for (int row = 0; row < rows.count(); ++row)
      means.add_to(first + row / per_image, centers[nearest[row]], 1.0F / per_image);
  }
  fit_last_layer(*model, means, labels, {options.seed, options.balance});
  return model;
}

void add_concepts(const Model& model, const std::filesystem::path& path) {
  TensorFile checkpoint = read_safetensors(path);
  const Parameter& centers = model.network().parameters().back();
  checkpoint.tensors[centers.name] = StoredTensor::of(model.parameter(centers.name).download(),
                                                      {centers.shape.n, centers.shape.c});
  for (const char* part : {".weight", ".bias"}) {
    const std::string name = model.network().layers().back().name + part;
    StoredTensor& stored = checkpoint.tensors.at(name);
    checkpoint.tensors[std::string(set_aside) + name] =
        std::exchange(stored, StoredTensor::of(model.parameter(name).download(), stored.shape));
  }
  write_safetensors(path, checkpoint);
}

TensorFile without_concepts(TensorFile checkpoint) {
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with(set_aside)) checkpoint.tensors.at(name.substr(set_aside.size())) = tensor;
  }
  return checkpoint;
}

}  // namespace parsimony
