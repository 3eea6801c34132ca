#include "workflows/runs/precision.h"

#include "models/registry.h"
#include "workflows/settings/recipes.h"

namespace parsimony {

PrecisionChoice precision_of_features(const Settings& settings, const Device& device) {
  if (settings.device.precision != PrecisionChoice::automatic) return settings.device.precision;
  const bool gains = device.backend().favours_bytes() &&
                     find_model(settings.model.name).is_as_accurate_in_bytes &&
                     settings.model.head == TransformerHead::class_token;
  return gains ? PrecisionChoice::int8 : PrecisionChoice::tf32;
}

Settings with_precision_chosen(Settings settings, const Device& device) {
  if (settings.device.precision == PrecisionChoice::automatic)
    settings.device.precision = trains_only_last_layer(settings)
                                    ? precision_of_features(settings, device)
                                    : PrecisionChoice::tf32;
  return settings;
}

Precision backend_precision(PrecisionChoice choice) {
  return choice == PrecisionChoice::fp32   ? Precision::fp32
         : choice == PrecisionChoice::bf16 ? Precision::bf16
                                           : Precision::tf32;
}

void apply_precision(Model& model, PrecisionChoice choice) {
  model.use_bytes(choice == PrecisionChoice::int8);
  if (choice == PrecisionChoice::int8 && !model.uses_bytes())
    throw UsageError(
        "--precision int8 is for the frozen blocks of a transformer, and {} has none here; give "
        "--precision auto",
        model.network().name());
}

}  // namespace parsimony
