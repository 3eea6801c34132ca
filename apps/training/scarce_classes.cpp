#include "apps/training/scarce_classes.h"

#include <set>

#include "apps/settings/config.h"
#include "datasets/cub.h"
#include "datasets/formats.h"
#include "datasets/label_table.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/losses.h"

namespace parsimony {
namespace {

// By label, without decoding a file. Whatever is wrong with the data is said when it is read.
std::map<int, int> listed_class_sizes(const Settings& settings) try {
  std::map<int, int> sizes;
  if (settings.labels.empty() && holds_published_set(settings.data)) {
    const CubIndex index = read_cub_index(settings.data);
    for (std::size_t i = 0; i < index.images.size(); ++i)
      sizes[index.images[i].label] += index.is_training[i] ? 1 : 0;
    return sizes;
  }
  const FolderLayout layout = settings.labels.empty()
                                  ? find_layout(settings.data)
                                  : layout_by_table(settings.data, settings.labels);
  for (const ImageFile& file : layout.train) ++sizes[file.label];
  return sizes;
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace

Assignments scarce_recipe(const Settings& settings, const Assignments& given) {
  constexpr int few_images = 20;
  static const std::set<std::string> choices = {"freeze", "lr", "optimizer", "cluster"};
  const std::string name = settings.model + "-scarce";
  const bool has_chosen = std::ranges::any_of(given, [](const Assignment& one) {
    return !one.is_from_preset() && choices.contains(one.name);
  });
  if (!settings.pretrained || !settings.balance || has_chosen ||
      std::ranges::count(preset_names(), name) == 0 ||
      std::ranges::none_of(listed_class_sizes(settings),
                           [](const auto& size) { return size.second < few_images; }))
    return {};
  return preset(name);
}

TaskLoss with_rare_margin(const TrainingOptions& options, float margin, const Data& data,
                          Device& device) {
  std::vector<float> offsets(data.classes.size());
  for (const int label : data.train.labels) ++offsets[label];
  const float most = std::ranges::max(offsets);
  for (float& offset : offsets) offset = margin * std::log(std::max(offset, 1.0F) / most);
  return [own = options.loss, size = options.batch,
          lowering = Tensor(device, {.c = static_cast<int>(offsets.size())}, offsets)](
             Tape& tape, const Tensor& logits, const Batch& batch) {
    const Tensor lowered = ops::add(tape, logits, lowering);
    return own ? own(tape, lowered, batch)
               : ops::scale(tape, ops::cross_entropy(tape, lowered, batch.labels),
                            1.0F * size / batch.labeled);
  };
}

}  // namespace parsimony
