// What every binary's main does: parse, run, and turn an exception into a message and a status.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "apps/terminal.h"
#include "workflows/grouping/backbone.h"
#include "workflows/settings/flags.h"

namespace parsimony {

// Adds --version, and `examples` at the end of --help.
void describe(CLI::App& app, const std::string& examples);

// Adds a setting as a setting. What the user gives for it is appended to `given`.
CLI::Option* add_flag(CLI::App& app, const std::string& name, Assignments& given);
// --device, --precision and --threads.
void add_device_flags(CLI::App& app, Assignments& given);

// For a frozen network: --init, --model, and how files become its input.
void add_backbone_flags(CLI::App& app, Assignments& given);
BackboneOptions backbone_of(const Assignments& given);

void add_sort_into(CLI::App& app, std::string& folder, const std::string& help);
void add_names_init(CLI::App& app, std::string& folder);

// "cifarnet|alexnet|...", for all tasks or for one.
std::string model_names(std::optional<Task> task = std::nullopt);

// An option for an enumeration, or an optional one. `names` are its values in order; an empty one
// is not offered.
template <class Choice>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, Choice& to,
                        const std::vector<std::string>& names, const std::string& help) {
  using Enum = std::remove_cvref_t<decltype(*std::optional(to))>;
  std::vector<std::string> offered = names;
  std::erase(offered, "");
  const auto choose = [&to, names](const std::string& name) {
    to = static_cast<Enum>(std::ranges::find(names, name) - names.begin());
  };
  return app.add_option_function<std::string>(flag, choose, help)->check(CLI::IsMember(offered));
}

// Returns the exit status: 0, 1 for a failure, 2 for wrong usage.
int run_command(CLI::App& app, int argc, char** argv, const std::function<void()>& command);

}  // namespace parsimony
