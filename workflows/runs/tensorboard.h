// The records of a TensorBoard event file.
#pragma once

#include "workflows/text/text.h"

namespace parsimony {

std::string first_event();
// Every number in a line of metrics, at its step.
std::string event_of(const Json& line);
// Tells TensorBoard to forget what it has from this step on.
std::string restart_events(std::int64_t step);
// Without a last record that a crash has cut.
std::size_t size_of_whole_events(std::string_view file);

}  // namespace parsimony
