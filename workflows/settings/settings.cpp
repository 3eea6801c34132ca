#include "workflows/settings/settings.h"

#include "models/registry.h"
#include "workflows/hub/pretrained.h"
#include "workflows/settings/flags.h"

namespace parsimony {

void check_settings(const Settings& s, int processes) {
  for (const Flag& flag : all_flags()) with_assignments({}, {{flag.name, flag_text(flag.get(s))}});
  const auto refuse = [](bool senseless, const char* message) {
    if (senseless) throw UsageError("{}", message);
  };
  const bool clustered = s.clustering.is_on();
  const bool semi_supervised = s.data.labeled > 0 || !s.data.unlabeled.empty();
  refuse(!clustered && s.clustering.temperature > 0,
         "--temperature needs --cluster and a --lambda above 0");
  refuse(!clustered && s.clustering.unroll > 0, "--unroll needs --cluster and a --lambda above 0");
  refuse(
      !clustered && !s.data.spread && !s.data.unlabeled.empty(),
      "--unlabeled images feed only the clustering loss, so they need --cluster, or else --spread");
  refuse(semi_supervised && find_model(s.model.name).task == Task::reconstruct,
         "--labeled and --unlabeled are for classifiers: the autoencoder uses no labels");
  refuse(semi_supervised && clustered && s.optimizer.batch < 2,
         "--batch must be at least 2 to hold labelled and unlabelled images");
  refuse(s.data.spread && s.model.init.empty() && !s.model.pretrained,
         "--spread goes by the features of --init, and there is none");
  refuse(s.data.spread && find_model(s.model.name).task == Task::reconstruct,
         "--spread is for classifiers");
  refuse(s.data.bit_depth > 0 && s.data.bit_depth < 8, "--bit-depth is from 8 to 16, or 0");
  refuse(s.regularizers.rare_margin > 0 && find_model(s.model.name).task == Task::reconstruct,
         "--rare-margin is for classifiers");
  refuse(s.data.crop > 0 && s.data.resized_crop < 1,
         "--crop and --resized-crop do not combine; give --crop 0 or --resized-crop 1");
  refuse(s.device.conv == ConvProvider::cudnn && s.device.choice == DeviceChoice::cpu,
         "--conv cudnn needs a GPU, not --device cpu");
  refuse(
      s.device.conv == ConvProvider::cudnn && (s.device.kernels == KernelSource::own ||
                                               std::ranges::count(s.device.disable, "cudnn") > 0),
      "--conv cudnn does not combine with --kernels own or --disable cudnn");
  refuse(processes > 1 && s.regularizers.decov > 0,
         "--decov needs the whole batch in one process, and several were started");
  refuse(
      processes > 1 && (s.clustering.temperature > 0 || s.clustering.unroll > 0),
      "--temperature and --unroll need the whole batch in one process, and several were started");
  refuse(s.optimizer.batch < processes, "--batch must be at least the number of processes");
}

Settings with_whole_paths(Settings settings) {
  std::vector paths = {&settings.data.folder, &settings.data.unlabeled,
                       &settings.data.seen_classes};
  if (!is_hub_name(settings.model.init)) paths.push_back(&settings.model.init);
  for (std::string& table : settings.data.labels) paths.push_back(&table);
  for (std::string* path : paths) {
    if (!path->empty() && !(path == &settings.data.seen_classes && *path == "paper"))
      *path = std::filesystem::weakly_canonical(std::filesystem::absolute(*path));
  }
  if (settings.data.folder.empty()) settings.data.folder = folder_above(settings.data.labels);
  return settings;
}

std::string folder_above(const std::vector<std::string>& files) {
  std::filesystem::path folder;
  for (const std::string& file : files) {
    const std::filesystem::path whole = std::filesystem::absolute(file).lexically_normal();
    if (folder.empty()) folder = whole.parent_path();
    while (*whole.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

}  // namespace parsimony
