// --spread: a run that guesses the labels it lacks, and says what it made of every image.
#pragma once

#include "engine/network/model.h"
#include "workflows/data/data.h"

namespace parsimony {

// For data.unlabeled, by the model's feature layer.
std::vector<int> guess_labels(const Model& model, const Preprocessing& preprocessing,
                              const Data& data, const Settings& settings);

// The training images, and after them the unlabelled ones with those labels.
Images with_guesses(const Data& data, const std::vector<int>& guesses);

// CSV of those images, which `set` holds. A given label stands, with a confidence of 1.
std::string predictions_of(const Model& model, const ImageSet& set, const Data& data,
                           const Settings& settings);

}  // namespace parsimony
