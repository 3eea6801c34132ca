// The images that a finished run was trained on, with the labels that it was trained to give them.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

// Divided as in training. After --spread, `unlabeled` has the guessed labels, and -1 for an image
// without one. Throws if the labelled images have changed, and only warns of the others.
Data training_data(const SavedRun& run, const SavedRun::Moved& moved);

}  // namespace parsimony
