// A network that is ready for images: its weights, and how pixels become its input.
#pragma once

#include "models/features/frozen_features.h"

namespace parsimony {

class TrainedModel {
 public:
  // `batch` is a size that is known to fit in memory, such as the one that it was trained at.
  TrainedModel(std::unique_ptr<Model> model, Preprocessing preprocessing, int batch = 1)
      : model_(std::move(model)),
        preprocessing_(std::move(preprocessing)),
        batch_(batch),
        frozen_(*model_, model_->last_frozen_node(), preprocessing_, {.writes_cache = false}) {}

  const Model& model() const { return *model_; }
  const Network& network() const { return model_->network(); }
  Device& device() const { return model_->device(); }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  // Whether the last layer sees only centres.
  bool through_centers() const { return network().parameters().back().name.ends_with(".concepts"); }

  // With the features that training has left in the cache.
  ImageSet on_device(const Images& images) const;
  // Whether a node lies inside a frozen part whose output is cached, so that to see it all of that
  // part must be computed again.
  bool is_behind_cache(int node) const;
  // A batch whose largest tensor is modest, and that is no larger than `count` images need.
  Inference inference(int count, const char* stage = nullptr) const;

  // Logits times this give probabilities that mean what they say.
  float logit_scale() const { return logit_scale_; }

  struct Outputs {
    Points features, logits;
  };
  // The same inference, which also calls take() with each batch's features.
  Inference with_features(Inference inference, std::function<void(Points)> take) const;
  Outputs outputs_of(const Images& images, const Inference& inference) const;

 protected:
  void calibrate(float logit_scale) { logit_scale_ = logit_scale; }

 private:
  std::unique_ptr<Model> model_;
  Preprocessing preprocessing_;
  int batch_;
  FrozenFeatures frozen_;
  float logit_scale_ = 1;
};

}  // namespace parsimony
