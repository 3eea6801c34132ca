// Training when some classes have very few images.
#pragma once

#include "apps/data/data.h"
#include "engine/training/trainer.h"

namespace parsimony {

// What the model's `-scarce` preset sets, if a pretrained network is to be balanced, a class has
// few images, and the user has not chosen how to train. Otherwise nothing.
Assignments scarce_recipe(const Settings& settings, const Assignments& given);

// The loss of `options`, on logits that are lowered for the rarer classes. Those then have to be
// learned with room to spare, which their few images would not ask for (Menon et al. 2021).
TaskLoss with_rare_margin(const TrainingOptions& options, float margin, const Data& data,
                          Device& device);

}  // namespace parsimony
