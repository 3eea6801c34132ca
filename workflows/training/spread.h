// --spread: a few labels become labels for the other images that are like them.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

// For data.unlabeled, from the features of a model that has its weights.
Guesses guess_labels(const Model& model, const Preprocessing& preprocessing, const Data& data,
                     const Settings& settings);

// The labelled images, and then those of the others that have a guess.
Images with_guesses(const Data& data, const Guesses& guesses);

// What summary.json says of them.
Json guesses_in_numbers(const Guesses& guesses);

// The table of every image's label, and of where that comes from.
std::string predictions_of(const SavedRun& run, const Data& data);

}  // namespace parsimony
