// What a command means when it names no model: its weights, or else its images, decide.
#pragma once

#include "workflows/settings/flags.h"

namespace parsimony {

// `given`, with the model and the preset that it leaves to us. It says what it has chosen.
Assignments with_recipe_chosen(Assignments given, const std::string& default_model);

}  // namespace parsimony
