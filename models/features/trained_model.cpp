#include "models/features/trained_model.h"

namespace parsimony {

ImageSet TrainedModel::on_device(const Images& images) const {
  ImageSet set = parsimony::on_device(device(), images, preprocessing_);
  // A CPU computes an image or two, to the same bits, sooner than it finds them in the cache.
  const bool are_few = images.count() <= 2 && device().backend().kind() == "cpu";
  if (frozen_.are_cached() && !are_few) frozen_.cache_in(set, images);
  return set;
}

bool TrainedModel::is_behind_cache(int node) const {
  return frozen_.are_cached() && node < model().last_frozen_node();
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
