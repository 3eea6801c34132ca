#include "workflows/training/choose_recipe.h"

#include "datasets/folder_tree.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "engine/clustering/points.h"
#include "models/registry.h"
#include "workflows/hub/pretrained.h"
#include "workflows/settings/config.h"
#include "workflows/training/model_of_weights.h"

namespace parsimony {
namespace {

// These two presets suit any pretrained model, and name one only for want of another.
bool settles_model(const Assignment& one) {
  return one.name == "model" && !one.source.starts_with("preset photos,") &&
         !one.source.starts_with("preset few-labels,");
}

// Whoever sets the steps, a rate or the clustering has the paper's network in mind.
bool shapes_training(const Assignment& one) {
  const Flag& flag = *find_flag(one.name);
  if (one.name == "init" || one.name == "epochs" || one.name == "seed") return false;
  return one.name == "image-size" || (flag.defines_experiment() && flag.group != "Data");
}

// As opposed to the thumbnails that cifarnet was made for. Whatever is wrong with the data is said
// when it is read.
bool holds_photographs(const DataSettings& data) {
  constexpr int largest_thumbnail = 64, sampled = 9;
  if (!std::filesystem::is_directory(data.folder) ||
      (data.labels.empty() && holds_published_set(data.folder)))
    return false;
  const std::vector<ImageFile> files = FolderTree::scan(data.folder).all_images();
  int lead = 0;
  for (const int i : some_indices(static_cast<int>(files.size()), sampled, 0)) {
    try {
      const Picture picture =
          picture_of(files[i], 3, {.bit_depth = 16, .scaled = true}, 2 * largest_thumbnail);
      lead += std::min(picture.width, picture.height) > largest_thumbnail ? 1 : -1;
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return lead > 0;
}

}  // namespace

Assignments with_recipe_chosen(Assignments given, const std::string& default_model) {
  if (default_model != "cifarnet" || std::ranges::any_of(given, settles_model)) return given;
  const Settings asked = with_whole_paths(with_assignments({}, given));
  const std::string& init = asked.model.init;
  std::string model = !init.empty() && (is_hub_name(init) || std::filesystem::exists(init))
                          ? model_of_weights(init)
                          : "";
  if (!model.empty() && find_model(model).task != Task::classify) return given;
  const bool may_be_pretrained = init.empty() || !repository_of(model).empty();
  const auto own = std::ranges::find_if(given, shapes_training);
  if (own == given.end() && may_be_pretrained && holds_photographs(asked.data)) {
    const Assignments photos = preset("photos");
    given.insert(given.begin(), photos.begin(), photos.end());
    if (init.empty()) model = "dinov2-small";
    note("recipe: --preset photos --model {}, since these are photographs", model);
  } else if (own != given.end() && init.empty() && !assigns(given, "model") &&
             holds_photographs(asked.data)) {
    note(
        "recipe: cifarnet from nothing, since you set {}; photographs do far better with --preset "
        "photos --model dinov2-small",
        own->name);
  }
  if (!model.empty())
    given.push_back({"model", model, init.empty() ? "the images" : "the weights", false});
  return given;
}

}  // namespace parsimony
