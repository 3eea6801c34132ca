#include "apps/grouping/backbone.h"

#include "apps/runs/run_folder.h"
#include "apps/runs/run_record.h"
#include "apps/runs/setup.h"
#include "apps/settings/config.h"
#include "apps/training/init_file.h"
#include "engine/training/checkpoint.h"

namespace parsimony {

// Empty for weights that no run wrote.
static Assignments settings_of_checkpoint(const std::filesystem::path& file) {
  const std::map<std::string, std::string> about = read_safetensors(file).metadata;
  if (!about.contains("image_shape")) return {};
  if (const RunFolder folder{file.parent_path()};
      exists(folder.config()) && (file == folder.checkpoint() || file == folder.best())) {
    Assignments of_run = read_config(folder.config());
    std::erase_if(of_run, [](const Assignment& one) {
      return !find_setting(one.name)->defines_experiment() || one.name == "seed";
    });
    return of_run;
  }
  Assignments stored;
  for (const auto& [key, name] :
       {std::pair{"model", "model"}, {"fit", "fit"}, {"bit_depth", "bit-depth"}}) {
    if (about.contains(key)) stored.push_back({name, about.at(key), file.string()});
  }
  return stored;
}

Settings backbone_settings(const Assignments& flags) {
  const Settings asked = resolve_settings("dinov2-small", flags);
  if (asked.init.empty())
    throw UsageError(
        "--init is required: `datasets/download.sh {0}` fetches pretrained weights, and --init "
        "data/{0}.safetensors uses them. A run's folder will do too",
        asked.model);
  const std::filesystem::path file = std::filesystem::is_directory(asked.init)
                                         ? RunFolder{asked.init}.checkpoint()
                                         : std::filesystem::path(asked.init);
  Assignments given = settings_of_checkpoint(file);
  const bool is_of_run = !given.empty();
  const std::string stored_model = resolve_settings(asked.model, given).model;
  given.insert(given.end(), flags.begin(), flags.end());
  Settings settings = resolve_settings(asked.model, given);
  if (settings.model != stored_model)
    throw UsageError("{} is of {}, not --model {}", file.string(), stored_model, settings.model);
  if (is_of_run && std::ranges::count(flags, "image-size", &Assignment::name) > 0)
    throw UsageError("{} is a run's, which has its own --image-size", file.string());
  settings.init = file;
  settings.pretrained = true;
  return settings;
}

Backbone::Backbone(const Settings& settings, Device& device) : settings_(settings) {
  if (const TensorFile file = read_safetensors(settings.init);
      file.metadata.contains("image_shape")) {
    const RunRecord record = RunRecord::load(file);
    model_.emplace(device,
                   make_network(settings, record.image, static_cast<int>(record.classes.size()),
                                std::vector<float>(record.image.size())));
    load_weights(*model_, file);
    preprocessing_ = record.preprocessing;
    return;
  }
  const int side = read_options(settings, device).side();
  const Shape image{1, side, side, 3};
  const Network network = make_network(settings, image, 2, std::vector<float>(image.size()));
  InitFile init(settings, network);
  preprocessing_ = init.preprocessing(find_model(settings.model).input, network);
  if (preprocessing_.mean.empty())
    throw Error("{}: has no input.mean, which {} needs", settings.init, settings.model);
  initialize_from(model_.emplace(device, network), init.file());
}

Images Backbone::listing(std::vector<ImageFile> files) const {
  const Shape& image = model_->network().image();
  const std::size_t count = files.size();
  return {.height = image.h,
          .width = image.w,
          .channels = image.c,
          .labels = std::vector(count, -1),
          .files = std::move(files),
          .decoding = read_options(settings_, model_->device()).decoding};
}

FrozenFeatures Backbone::features() const {
  const Network& network = model_->network();
  return {*model_,
          network.layers()[network.feature_layer()].node,
          preprocessing_,
          {.threads = static_cast<int>(settings_.threads)}};
}

}  // namespace parsimony
