// The records of a TensorBoard event file.
#pragma once

#include "apps/terminal/text.h"

namespace parsimony {

std::string first_event();
// Every number in a line of metrics, at its step.
std::string event_of(const Json& line);

}  // namespace parsimony
