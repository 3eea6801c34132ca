// Weights, centres and training state as safetensors, in PyTorch's layouts. See docs/runs.md.
#pragma once

#include "engine/files/safetensors.h"
#include "engine/training/trainer.h"

namespace parsimony {

inline constexpr int checkpoint_format_version = 1;

// All that an exact resume needs. Throws instead if a value is not finite. Frozen parameters
// have no optimiser state in it, and may be left out altogether if another file holds them.
TensorFile make_checkpoint(Trainer& trainer, bool with_frozen = true);
void restore_checkpoint(Trainer& trainer, const TensorFile& file);
// The same for a training loop of one's own. The optimiser may be made before or after.
TensorFile make_checkpoint(const Model& model, const TrainingState& state,
                           const Regularizers& regularizers = {}, bool with_frozen = true);
void restore_checkpoint(Model& model, TrainingState& state, const Regularizers& regularizers,
                        const TensorFile& file);
// Throws unless this release reads the file's format.
void check_format_version(const TensorFile& file);

// Every parameter must be there.
void load_weights(Model& model, const TensorFile& file);
// The same, but a CPU reads the frozen ones where the file has them: see Model::borrow.
void load_for_inference(Model& model, const TensorFile& file);

struct InitReport {
  std::vector<std::string> loaded, skipped;  // a skipped entry says why
};

// PyTorch's DataParallel and torch.compile put "module." and "_orig_mod." before every name.
TensorFile without_wrapper_names(TensorFile file);

// Loads the weights and centres that the file has, to start a new run. A last layer of another
// size and centres that do not fit are skipped. Any other weight of the wrong shape is an error.
InitReport initialize_from(Trainer& trainer, const TensorFile& file);
InitReport initialize_from(const Model& model, const TensorFile& file,
                           const ClusterRegularizer* clustering = nullptr);

void store_preprocessing(const Preprocessing& preprocessing, const Shape& image, TensorFile& file);
Preprocessing load_preprocessing(const TensorFile& file, const Shape& image);

}  // namespace parsimony
