#include "workflows/runs/calibration.h"

#include "engine/files/safetensors.h"
#include "models/fitted/held_out.h"

namespace parsimony {

void check_flag_rate(double rate, const char* flag) {
  if (!(rate >= 0 && rate < 1))
    throw UsageError("{} is a share from 0 to below 1, such as 0.05 for 5%, and not {}", flag,
                     rate);
}

void note_least_rate(std::size_t images, double rate) {
  if (rate == 0 || least_rate(images) <= rate * (1 + 1e-9)) return;
  if (images == 0)
    return note("warning: no class has two different images, so no image can be called unknown");
  note("warning: {} can promise a rate of {:.3g}% at best; {:g}% takes {:.0f}",
       counted(images, "held-out image"), 100 * least_rate(images), 100 * rate,
       std::ceil(1 / rate - 1 - 1e-9));
}

float Calibration::threshold(double rate) const {
  const float by_folds = threshold_for(of_folds, rate),
              by_validation = threshold_for(of_validation, rate);
  return of_folds.empty() || of_validation.empty() ? std::min(by_folds, by_validation)
                                                   : std::max(by_folds, by_validation);
}

std::optional<Calibration> Calibration::load(const std::filesystem::path& file,
                                             const std::string& owner) {
  if (read_metadata(file)["class_centers_of"] != owner) return std::nullopt;
  const TensorFile stored = read_safetensors(file);
  const auto length_of = [&](const char* name) {
    return stored.tensors.contains(name) ? stored.tensors.at(name).shape.at(0) : 0;
  };
  const auto list = [&](const char* name) { return stored.floats(name, {length_of(name)}); };
  const auto dim = static_cast<int>(length_of("whitening"));
  return Calibration{{{dim, stored.floats("whitening", {dim, dim})},
                      {dim, stored.floats("centers", {length_of("spreads"), dim})},
                      list("spreads")},
                     list("novelty.folds"),
                     list("novelty.validation"),
                     stored.floats("logit_scale", {1})[0],
                     std::stoi(stored.text("scale_fitted_on"))};
}

void Calibration::save(const std::filesystem::path& file, const std::string& owner) const {
  const auto list = [](const std::vector<float>& values) {
    return StoredTensor::of(values, {std::ssize(values)});
  };
  const auto matrix = [](const Points& rows) {
    return StoredTensor::of(rows.values, {rows.count(), rows.dim});
  };
  write_safetensors(
      file, {{{"whitening", matrix(centers.whitening)},
              {"centers", matrix(centers.centers)},
              {"spreads", list(centers.spreads)},
              {"novelty.folds", list(of_folds)},
              {"novelty.validation", list(of_validation)},
              {"logit_scale", list({logit_scale})}},
             {{"class_centers_of", owner}, {"scale_fitted_on", std::to_string(scale_fitted_on)}}});
}

}  // namespace parsimony
