#include "workflows/grouping/backbone.h"

#include "engine/training/checkpoint.h"
#include "workflows/hub/pretrained.h"
#include "workflows/runs/precision.h"
#include "workflows/runs/saved_run.h"
#include "workflows/runs/weights_file.h"
#include "workflows/settings/recipes.h"
#include "workflows/training/init_file.h"
#include "workflows/training/model_of_weights.h"

namespace parsimony {

// Empty for weights that no run wrote.
static Assignments settings_of_checkpoint(const std::filesystem::path& file) {
  const std::map<std::string, std::string> about = read_metadata(file);
  if (!about.contains("image_shape")) return {};
  if (const RunFolder folder{file.parent_path()};
      exists(folder.config()) && (file == folder.checkpoint() || file == folder.best())) {
    Assignments of_run = folder.read_config();
    std::erase_if(of_run, [](const Assignment& one) {
      return !find_flag(one.name)->defines_experiment() || one.name == "seed";
    });
    return of_run;
  }
  Assignments stored = reading_of(file);
  if (about.contains("model")) stored.push_back({"model", about.at("model"), file.string()});
  return stored;
}

Settings backbone_settings(const BackboneOptions& options) {
  std::string model = options.model;
  if (model.empty() && !options.init.empty()) model = model_of_weights(options.init);
  if (model.empty()) model = "dinov2-small";
  const std::string init = options.init.empty() ? repository_of(model) : options.init;
  if (init.empty())
    throw UsageError("--init is required, since we know of no published weights for {}", model);
  const std::filesystem::path file = weights_file(init);
  const Assignments stored = settings_of_checkpoint(file);
  Settings settings = apply_recipe(model, stored).settings;
  if (!options.model.empty() && settings.model.name != model)
    throw UsageError("{} is of {}, not --model {}", file.string(), settings.model.name, model);
  if (!stored.empty() && options.image_size)
    throw UsageError("{} is a run's, which has its own --image-size", file.string());
  settings.model.init = file;
  settings.model.pretrained = true;
  settings.data.image_size = options.image_size.value_or(settings.data.image_size);
  settings.data.bit_depth = options.bit_depth.value_or(settings.data.bit_depth);
  settings.data.framing = options.framing.value_or(settings.data.framing);
  settings.data.scaled_decoding = options.scaled_decoding.value_or(settings.data.scaled_decoding);
  return settings;
}

TrainedModel load_backbone(const Settings& settings, Device& device) {
  const auto frozen = [&](std::unique_ptr<Model> model, const Preprocessing& preprocessing) {
    model->freeze_through(model->network().feature_layer());
    apply_precision(*model, precision_of_features(settings, device));
    return TrainedModel(std::move(model), preprocessing);
  };
  if (read_metadata(settings.model.init).contains("image_shape")) {
    const TensorFile file = read_weights(settings.model.init);
    const RunRecord record = RunRecord::load(file);
    Settings plain = settings;
    plain.model.through_centers = false;  // the features come before the centres
    plain.device.precision = PrecisionChoice::automatic;
    return frozen(load_model(device, plain, record, file), record.preprocessing);
  }
  const int side = read_options(settings, device).side();
  const Network network = make_network(settings, {1, side, side, 3}, 2);
  InitFile init(settings, network);
  const Preprocessing preprocessing =
      init.preprocessing(find_model(settings.model.name).input, network);
  if (preprocessing.mean.empty())
    throw Error("{}: has no input.mean, which {} needs", settings.model.init, settings.model.name);
  auto model = std::make_unique<Model>(device, network);
  initialize_from(*model, init.file());
  return frozen(std::move(model), preprocessing);
}

}  // namespace parsimony
