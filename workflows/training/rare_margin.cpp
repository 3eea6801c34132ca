#include "workflows/training/rare_margin.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/losses.h"

namespace parsimony {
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
