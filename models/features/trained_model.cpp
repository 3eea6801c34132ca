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
          .logit_scale = logit_scale_,
          .stage = stage};
}

Inference TrainedModel::with_features(Inference inference, std::function<void(Points)> take) const {
  const int layer = network().feature_layer();
  const auto is_theirs = [any = inference.observe != nullptr, observed = inference.observed](
                             int at) { return any && (!observed || observed(at)); };
  inference.observed = [=](int at) { return at == layer || is_theirs(at); };
  inference.observe = [=, take = std::move(take), theirs = inference.observe](
                          int at, const Tensor& y, BatchRange range) {
    if (at == layer) {
      Points features{static_cast<int>(y.shape().image_size()), y.download()};
      features.values.resize(Index{range.count} * features.dim);
      take(std::move(features));
    }
    return !is_theirs(at) || theirs(at, y, range);
  };
  return inference;
}

TrainedModel::Outputs TrainedModel::outputs_of(const Images& images,
                                               const Inference& inference) const {
  Points features{static_cast<int>(network().layers()[network().feature_layer()].output.size())};
  const auto keep = [&](const Points& more) {
    features.values.insert(features.values.end(), more.values.begin(), more.values.end());
  };
  Points logits = extract_features(model(), on_device(images), network().last().index,
                                   with_features(inference, keep));
  return {std::move(features), std::move(logits)};
}

}  // namespace parsimony
