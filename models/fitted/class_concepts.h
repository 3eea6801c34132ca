// A classifier that reads only concepts. Each class gets its own centres, by k-means on the
// positions of its training images. The last layer is then trained again, on what the centres make
// of them.
#pragma once

#include "datasets/dataset.h"
#include "engine/training/trainer.h"

namespace parsimony {

// `plain` is the trained network, which is left as it is.
std::unique_ptr<Model> train_through_centers(const Model& plain, const Images& images,
                                             const Preprocessing& preprocessing,
                                             const TrainingOptions& options);

// Puts that model's centres and last layer into the plain one's checkpoint, and takes them out
// again so that training can go on.
void add_concepts(const Model& model, const std::filesystem::path& path);
TensorFile without_concepts(TensorFile checkpoint);

}  // namespace parsimony
