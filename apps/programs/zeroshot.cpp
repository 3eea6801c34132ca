#include <numeric>

#include "apps/runs/saved_run.h"
#include "apps/settings/command_line.h"
#include "apps/terminal/progress.h"
#include "datasets/cub.h"
#include "datasets/files/npy.h"
#include "engine/files/atomic_file.h"
#include "models/zero_shot.h"

namespace parsimony {
namespace {

struct ZeroShotArguments {
  std::string data, out, run, features, split, layer, protocol = "clean";
  bool shuffle_labels = false, json = false;
  Assignments settings;
};

struct Features {
  FeatureMatrix matrix;
  std::optional<int> unseen_classes_seen = std::nullopt;  // by the network, where that is known
};

bool followed_by_relu(const Network& network, int layer) {
  return std::ranges::any_of(network.nodes(), [&](const Node& node) {
    return node.kind == Node::Kind::relu && node.inputs[0] == network.layers()[layer].node;
  });
}

Features features_of_run(const ZeroShotArguments& arguments, const CubIndex& index,
                         const ClassSplit& split, Device& device) {
  const SavedRun run({arguments.run}, device);
  const int layer = run.layer(arguments.layer);
  const Shape& image = run.record().image;
  Features features{{static_cast<int>(index.images.size()),
                     static_cast<int>(run.network().layers()[layer].output.size())},
                    0};
  check_tensor_size(1.0 * features.matrix.rows * features.matrix.columns, "the features");
  ProgressBar bar("decoding");
  ReadOptions options = run.read_options(with_assignments({}, arguments.settings));
  options.progress = [&](int done, int total) { bar.show(done, total); };
  options.decoding.revision = run.record().revision;
  std::vector<float>& values = features.matrix.values;
  run.for_each_feature_batch(decode_images(index.images, {image.h, image.w, image.c}, options),
                             layer, followed_by_relu(run.network(), layer),
                             [&](std::span<const float> batch) {
                               values.insert(values.end(), batch.begin(), batch.end());
                             });
  const auto seen = [&](int label) {
    return run.record().seen_classes.contains(index.classes[label]);
  };
  features.unseen_classes_seen =
      std::ranges::count_if(split.validation, seen) + std::ranges::count_if(split.test, seen);
  return features;
}

Features features_of_file(const std::string& path, const CubIndex& index) {
  Features features{read_npy(path)};
  if (features.matrix.rows != std::ssize(index.images))
    throw Error("{}: has {} rows, and images.txt has {} lines", path, features.matrix.rows,
                index.images.size());
  return features;
}

void note_search(int steps, const ZeroShotRecipe& best, double accuracy) {
  note("best up to {} steps: rate {} for {} steps, validation {:.2f}%", steps, best.rate,
       best.steps, accuracy);
}

void print(const Json& summary) {
  fmt::print("protocol: {}, rate {} for {} steps\n", summary.value("protocol", ""),
             summary.value("rate", 0.0), summary.value("steps", 0));
  fmt::print(
      "test accuracy: {:.2f}% per image, {:.2f}% per class, on {} images of {} unseen classes "
      "(chance: {:.2f}%)\n",
      summary.value("test_accuracy", 0.0), summary.value("test_accuracy_per_class", 0.0),
      summary.value("test_count", 0), summary.value("test_classes", 0),
      100.0 / summary.value("test_classes", 1));
}

void zero_shot(const ZeroShotArguments& arguments) {
  if (arguments.run.empty() == arguments.features.empty())
    throw UsageError("give either --run or --features");
  const Settings settings = with_assignments({}, arguments.settings);
  const RunFolder folder{arguments.out};
  const auto check_folder = [&] {
    folder.check_writable();
    if (folder.holds_run()) throw Error("{} already holds a run; use another --out", arguments.out);
  };
  check_folder();
  const CubIndex index = read_cub_index(arguments.data);
  const int classes = static_cast<int>(index.classes.size());
  const ClassAttributes attributes = read_cub_attributes(arguments.data, classes);
  const ClassSplit split = read_class_split(arguments.split, classes);
  Device device = open_device(settings);
  note_device(device);

  const auto [matrix, leaked] = arguments.run.empty()
                                    ? features_of_file(arguments.features, index)
                                    : features_of_run(arguments, index, split, device);
  if (!leaked) note("note: it is not known which classes the network behind --features has seen");
  if (leaked > 0)
    note(
        "warning: the network has seen {} of the unseen classes, so this is not truly zero-shot; "
        "train it with --seen-classes",
        *leaked);
  std::vector<int> labels(index.images.size());
  std::ranges::transform(index.images, labels.begin(), &ImageFile::label);
  Examples train = Examples::of_classes(device, matrix.values, labels, split.train);
  const Examples validation = Examples::of_classes(device, matrix.values, labels, split.validation),
                 test = Examples::of_classes(device, matrix.values, labels, split.test);
  const auto seed = static_cast<std::uint64_t>(settings.seed);
  if (arguments.shuffle_labels) train.shuffle_labels(seed);

  ZeroShotClassifier classifier(device, matrix.columns, attributes.values, attributes.width);
  const bool clean = arguments.protocol == "clean";
  const ZeroShotRecipe recipe = clean ? classifier.best_recipe(train, split.train, validation,
                                                               split.validation, seed, note_search)
                                      : ZeroShotRecipe{.seed = seed};
  std::vector<int> every_class(classes);
  std::iota(every_class.begin(), every_class.end(), 0);
  classifier.fit(train, clean ? split.train : every_class, recipe);

  const ZeroShotScore score = classifier.score(test, split.test);
  const Json summary = {
      {"model", "zero-shot"},
      {"method",
       arguments.protocol + " protocol" + (arguments.shuffle_labels ? ", shuffled labels" : "")},
      {"dataset", "CUB-200-2011"},
      {"protocol", arguments.protocol},
      {"seed", seed},
      {"rate", recipe.rate},
      {"steps", recipe.steps},
      {"device", device.backend().kind()},
      {"inputs",
       {{"run", arguments.run},
        {"features", arguments.features},
        {"layer", arguments.layer},
        {"split", arguments.split}}},
      {"network_saw_unseen_classes", leaked ? Json(*leaked > 0) : Json()},
      {"train_count", train.count()},
      {"train_accuracy", classifier.score(train, split.train).per_image},
      {"validation_count", validation.count()},
      {"validation_accuracy", classifier.score(validation, split.validation).per_image},
      {"test_count", test.count()},
      {"test_classes", split.test.size()},
      {"test_accuracy", score.per_image},
      {"test_accuracy_per_class", score.per_class}};
  const RunLock lock(folder);
  check_folder();
  write_atomically(folder.summary(), to_text(summary, 2) + '\n');
  arguments.json ? fmt::print("{}\n", to_text(summary)) : print(summary);
}

}  // namespace
}  // namespace parsimony

int main(int argc, char** argv) {
  using namespace parsimony;
  CLI::App app("Zero-shot learning on CUB-200-2011: the paper's Table 5.", "parsimony-zeroshot");
  ZeroShotArguments arguments;
  app.add_option("--data", arguments.data, "CUB-200-2011's folder")->type_name("DIR")->required();
  app.add_option("--out", arguments.out, "Folder for summary.json")->type_name("DIR")->required();
  auto* run = app.add_option("--run", arguments.run, "Take features from this run's network")
                  ->type_name("RUN");
  app.add_option("--layer", arguments.layer, "Of --run; by default the one before the output")
      ->needs(run);
  app.add_option("--features", arguments.features,
                 "Or from a matrix with one row per line of images.txt")
      ->type_name("FILE.npy");
  app.add_option("--split", arguments.split,
                 "Lines 'train', 'val' and 'test' with class numbers; else the paper's")
      ->type_name("FILE");
  app.add_option("--protocol", arguments.protocol,
                 "clean (default) never sees an unseen class; authors is the paper's")
      ->check(CLI::IsMember({"clean", "authors"}));
  app.add_flag("--shuffle-labels", arguments.shuffle_labels, "A control: train on shuffled labels");
  app.add_flag("--json", arguments.json, "Print the results as JSON");
  add_flag(app, *find_setting("seed"), arguments.settings);
  add_device_flags(app, arguments.settings);
  describe(app, R"(  parsimony-zeroshot --data CUB_200_2011 --run runs/birds --out runs/zero-shot
  parsimony-zeroshot --data CUB_200_2011 --features mine.npy --split split.txt --out runs/mine)");
  return run_command(app, argc, argv, [&] { zero_shot(arguments); });
}
