// What every binary's main does: parse, run, and turn an exception into a message and a status.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "apps/settings/settings.h"

namespace parsimony {

// Adds --version, and `examples` at the end of --help.
void describe(CLI::App& app, const std::string& examples);

// Adds a setting as a flag. What the user gives for it is appended to `given`.
void add_flag(CLI::App& app, const Setting& setting, Assignments& given);
// --device, --precision and --threads.
void add_device_flags(CLI::App& app, Assignments& given);

// Returns the exit status: 0, 1 for a failure, 2 for wrong usage.
int run_command(CLI::App& app, int argc, char** argv, const std::function<void()>& command);

}  // namespace parsimony
