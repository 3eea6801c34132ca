#include "workflows/training/model_of_weights.h"

#include <numeric>

#include "engine/training/checkpoint.h"
#include "models/registry.h"
#include "workflows/hub/pretrained.h"
#include "workflows/runs/weights_file.h"
#include "workflows/settings/layer_settings.h"
#include "workflows/settings/recipes.h"
#include "workflows/training/other_names.h"
#include "workflows/training/weight_names.h"

namespace parsimony {

// The share of the model's tensors that the file has, by their names and sizes.
static double share_found(TensorFile file, const std::string& model) {
  const Settings settings = apply_recipe(model).settings;
  const int side = ReadOptions{.image_size = settings.data.image_size}.side();
  const Network network = make_network(settings, {1, side, side, 3}, 2);
  take_other_names(file, network);
  drop_common_prefix(file, network);
  const auto is_found = [&](const Parameter& parameter) {
    const auto stored = file.tensors.find(parameter.name);
    return stored != file.tensors.end() &&
           std::reduce(stored->second.shape.begin(), stored->second.shape.end(), Index{1},
                       std::multiplies{}) == parameter.shape.size();
  };
  return static_cast<double>(std::ranges::count_if(network.parameters(), is_found)) /
         static_cast<double>(network.parameters().size());
}

std::string model_of_weights(const std::string& init) {
  if (is_hub_name(init) && !model_published_as(init).empty()) return model_published_as(init);
  const std::vector<ModelSpec>& models = registered_models();
  if (std::string named = read_metadata(weights_file(init))["model"];
      std::ranges::count(models, named, &ModelSpec::name) > 0)
    return named;
  const TensorFile file = without_wrapper_names(read_weights(init));
  std::pair<double, std::string> best{0.5, ""};
  for (const ModelSpec& model : models) {
    if (const double share = share_found(file, model.name); share > best.first)
      best = {share, model.name};
  }
  return best.second;
}

}  // namespace parsimony
