#include "apps/training/concept_stage.h"

#include "apps/similarity/points.h"
#include "apps/terminal/progress.h"
#include "engine/training/evaluate.h"
#include "engine/training/through_centers.h"

namespace parsimony {
namespace {

constexpr Index most_position_bytes = Index{1} << 30;
constexpr std::string_view set_aside = "state.plain.";

// By class, the positions of one image after another: as it is, and then twice as training may show
// it. A large set gives only some of its images.
std::map<int, Points> positions_by_class(const Model& model, const Images& images,
                                         const Preprocessing& preprocessing,
                                         const TrainingOptions& options, bool silent) {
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
  ProgressBar bar("concepts", 0, silent);
  for (int view = 0; view < views; ++view) {
    const Inference inference{.batch = std::min(options.batch, some.count()),
                              .augmentation = view > 0 ? options.augmentation : Augmentation{},
                              .random = Random{options.seed}.fork(view)};
    infer_layer(model, set, layer, inference, [&](const Tensor& y, BatchRange range) {
      const Points batch{static_cast<int>(shape.size()), y.download()};
      for (int i = 0; i < range.count; ++i) {
        std::vector<float>& to =
            positions.try_emplace(some.labels[range.first + i], Points{shape.c})
                .first->second.values;
        to.insert(to.end(), batch[i].begin(), batch[i].end());
      }
      bar.show(Index{view} * some.count() + range.first, Index{views} * some.count());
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
    std::ranges::copy(means_of(rows, rough_clusters(device, rows, own, seed, 30)).values,
                      std::back_inserter(centers.values));
    device.trim();
  }
  return centers;
}

// `inputs` are the last layer's. The rate and the decay follow their scale.
void train_last_layer(Model& model, const Points& inputs, const Labels& labels,
                      const TrainingOptions& of_run) {
  constexpr int batch = 32, epochs = 16, least_steps = 600;
  const Network& network = model.network();
  const int node = mean_head_of(network).mean.index;
  for (int i = 0; i <= node; ++i) {
    for (const int parameter : network.nodes()[i].parameters)
      model.parameters()[parameter].freeze();
  }
  ImageSet set = ImageSet::streamed(model.device(), network.image(), labels, {}, {});
  set.keep({node, network.nodes()[node].output,
            [&] { return Buffer<float>(model.device(), inputs.values); }});
  const float square = std::max(dot(inputs.values, inputs.values) / inputs.count(), 1e-6F);
  const Index steps = std::max<Index>(least_steps, Index{epochs} * inputs.count() / batch);
  Trainer trainer(model, set,
                  {.batch = batch,
                   .schedule = {.rate = 25 / square, .cosine_steps = steps},
                   .weight_decay = 6e-6F * square,
                   .seed = of_run.seed,
                   .update = Update::nesterov,
                   .balance = of_run.balance});
  while (trainer.steps_done() < steps) trainer.step();
  trainer.check_divergence();
}

}  // namespace

std::unique_ptr<Model> train_through_centers(const Model& plain, const Images& images,
                                             const Preprocessing& preprocessing,
                                             const TrainingOptions& options, bool silent) {
  Device& device = plain.device();
  device.trim();
  if (!silent) note("finding each class's concepts, and training the last layer through them");
  const std::map<int, Points> positions =
      positions_by_class(plain, images, preprocessing, options, silent);
  const Points centers = centers_by_class(device, positions, options.cluster.k, options.seed);

  Network network = plain.network();
  const Shape map = network.layers()[mean_head_of(network).layer].output;
  classify_through_centers(network, centers.count());
  auto model = std::make_unique<Model>(device, network);
  for (std::size_t i = 0; i < plain.parameters().size(); ++i)
    model->parameters()[i].upload(plain.parameters()[i].download());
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
  train_last_layer(*model, means, labels, options);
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
