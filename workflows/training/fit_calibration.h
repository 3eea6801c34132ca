// Fits a finished classifier's class centres, its threshold of novelty and its confidence.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

// `train` has the labels that the run learnt, guesses included, and `validation` may be empty.
Calibration fit_calibration(const SavedRun& run, const Images& train, const Images& validation);

// Whether the last layer reads the features themselves, and is all that is trained.
bool is_linear_probe(const Model& model);

}  // namespace parsimony
