#include "models/features/trained_model.h"

#include "models/features/frozen_features.h"

namespace parsimony {

ImageSet TrainedModel::on_device(const Images& images) const {
  ImageSet set = parsimony::on_device(device(), images, preprocessing_);
  const FrozenFeatures frozen(model(), model().last_frozen_node(), preprocessing_,
                              {.writes_cache = false});
  if (frozen.are_cached()) frozen.cache_in(set, images);
  return set;
}

Inference TrainedModel::inference(int count, const char* stage) const {
  Index largest = network().image().size();
  for (const Layer& layer : network().layers()) largest = std::max(largest, layer.output.size());
  const Index as_in_training = std::min<Index>(batch_, (1 << 25) / largest);
  const Index most = std::clamp<Index>(std::max((1 << 23) / largest, as_in_training), 1, 100);
  return {.batch = static_cast<int>(ceil_div<Index>(count, ceil_div<Index>(count, most))),
          .stage = stage};
}

}  // namespace parsimony
