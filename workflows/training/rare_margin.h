// Training when some classes have very few images.
#pragma once

#include "engine/training/trainer.h"
#include "workflows/data/data.h"

namespace parsimony {

// The loss of `options`, on logits that are lowered for the rarer classes. Those then have to be
// learned with room to spare, which their few images would not ask for (Menon et al. 2021).
TaskLoss with_rare_margin(const TrainingOptions& options, float margin, const Data& data,
                          Device& device);

}  // namespace parsimony
