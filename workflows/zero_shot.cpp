#include "workflows/zero_shot.h"

#include <numeric>

#include "workflows/runs/saved_run.h"

#include "datasets/cub.h"
#include "datasets/files/npy.h"
#include "engine/files/atomic_file.h"

namespace parsimony {
namespace {

struct Features {
  Points rows;
  std::optional<int> unseen_classes_seen = std::nullopt;  // by the network, where that is known
  std::vector<int> learnt = {};  // the images that it learnt from, and their copies
};

bool followed_by_relu(const Network& network, int layer) {
  return std::ranges::any_of(network.nodes(), [&](const Node& node) {
    return node.kind == Node::Kind::relu && node.inputs[0] == network.layers()[layer].node;
  });
}

Features features_of_run(const ZeroShotOptions& options, const CubIndex& index,
                         const ClassSplit& split, Device& device) {
  const SavedRun run({options.run}, device);
  const int layer = run.layer(options.layer);
  const auto seen = [&](int label) {
    return run.record().seen_classes.contains(index.classes[label]);
  };
  const auto leaked = static_cast<int>(std::ranges::count_if(split.validation, seen) +
                                       std::ranges::count_if(split.test, seen));
  if (leaked > 0 && options.protocol == Protocol::clean)
    throw Error(
        "{} has seen {} of the unseen classes, so its score would not be zero-shot; train it with "
        "--seen-classes, or give --protocol authors",
        options.run, leaked);
  const Images images =
      decode_images(index.images, run.like_input(), run.read_options(options.device.threads));
  Features features{
      extract_features(run.model(), run.on_device(images), run.network().layers()[layer].node,
                       run.inference(images.count(), "features")),
      leaked, run.learning({options.data}).all().cover(images).held_out};
  if (followed_by_relu(run.network(), layer)) features.rows = rectified(std::move(features.rows));
  return features;
}

Features features_of_file(const std::string& path, const CubIndex& index) {
  FeatureMatrix matrix = read_npy(path);
  if (matrix.rows != std::ssize(index.images))
    throw Error("{}: has {} rows, and images.txt has {} lines", path, matrix.rows,
                index.images.size());
  return {{matrix.columns, std::move(matrix.values)}};
}

void note_search(int steps, const ZeroShotRecipe& best, double accuracy) {
  note("best up to {} steps: rate {} for {} steps, validation {:.2f}%", steps, best.rate,
       best.steps, accuracy);
}

}  // namespace

ZeroShotResult zero_shot(const ZeroShotOptions& options, const Monitor& monitor) {
  const MonitorScope scope(monitor);
  if (options.run.empty() == options.features.empty())
    throw UsageError("give either --run or --features");
  const RunFolder folder{options.out};
  const auto check_folder = [&] {
    folder.check_writable();
    if (folder.holds_run()) throw Error("{} already holds a run; use another --out", options.out);
  };
  check_folder();
  const CubIndex index = read_cub_index(options.data, options.encoding);
  const int classes = static_cast<int>(index.classes.size());
  const ClassAttributes attributes = read_cub_attributes(options.data, classes);
  const ClassSplit split = read_class_split(options.split, classes);
  Device device = open_device(options.device);
  note_device(device);

  const auto [matrix, leaked, learnt] = options.run.empty()
                                            ? features_of_file(options.features, index)
                                            : features_of_run(options, index, split, device);
  if (!leaked) note("note: it is not known which classes the network behind --features has seen");
  if (leaked > 0)
    note(
        "the network has seen {} of the unseen classes, as the authors' had, so this is not truly "
        "zero-shot",
        *leaked);
  std::vector<int> labels(index.images.size());
  std::ranges::transform(index.images, labels.begin(), &ImageFile::label);
  Examples train = Examples::of_classes(device, matrix.values, labels, split.train);
  const Examples validation = Examples::of_classes(device, matrix.values, labels, split.validation),
                 test = Examples::of_classes(device, matrix.values, labels, split.test);
  const std::uint64_t seed = options.seed;
  if (options.shuffle_labels) train.shuffle_labels(seed);

  ZeroShotClassifier classifier(device, matrix.dim, attributes.values, attributes.width);
  const bool clean = options.protocol == Protocol::clean;
  const std::string protocol = clean ? "clean" : "authors";
  const ZeroShotRecipe recipe = clean ? classifier.best_recipe(train, split.train, validation,
                                                               split.validation, seed, note_search)
                                      : ZeroShotRecipe{.seed = seed};
  std::vector<int> every_class(classes);
  std::iota(every_class.begin(), every_class.end(), 0);
  classifier.fit(train, clean ? split.train : every_class, recipe);

  const ZeroShotScore score = classifier.score(test, split.test);
  Json summary = {
      {"model", "zero-shot"},
      {"method", protocol + " protocol" + (options.shuffle_labels ? ", shuffled labels" : "")},
      {"dataset", "CUB-200-2011"},
      {"protocol", protocol},
      {"seed", seed},
      {"rate", recipe.rate},
      {"steps", recipe.steps},
      {"device", device.backend().kind()},
      {"inputs",
       {{"run", options.run},
        {"features", options.features},
        {"layer", options.layer},
        {"split", options.split}}},
      {"network_saw_unseen_classes", leaked ? Json(*leaked > 0) : Json()},
      {"train_count", train.count()},
      {"train_accuracy", classifier.score(train, split.train).per_image},
      {"validation_count", validation.count()},
      {"validation_accuracy", classifier.score(validation, split.validation).per_image},
      {"test_count", test.count()},
      {"test_classes", split.test.size()},
      {"test_accuracy", score.per_image},
      {"test_accuracy_per_class", score.per_class}};
  for (const int image : learnt) labels[image] = -1;
  const auto fresh = static_cast<int>(std::ranges::count_if(
      labels, [&](int label) { return std::ranges::binary_search(split.test, label); }));
  if (leaked) summary["test_copies"] = test.count() - fresh;
  if (leaked && fresh > 0)
    summary["test_accuracy_without_copies"] =
        classifier
            .score(Examples::of_classes(device, matrix.values, labels, split.test), split.test)
            .per_image;
  const RunLock lock(folder);
  check_folder();
  write_atomically(folder.summary(), to_text(summary, 2) + '\n');
  return {recipe, score, test.count(), static_cast<int>(split.test.size()), summary};
}

}  // namespace parsimony
