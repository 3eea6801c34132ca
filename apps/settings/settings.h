// A run's settings. One table describes them to the command line, config files and --resume.
#pragma once

#include <variant>
#include <vector>

#include "apps/terminal/text.h"

namespace parsimony {

// One number, one for each layer, or some by name: "0.1,fc=0".
struct LayerNumbers {
  std::vector<double> values;
  std::vector<std::string> names = {""};  // empty for a value without one
};

// The values here are cifarnet's recipe for CIFAR-10. Other models' are the presets of their names.
struct Settings {
  std::string data, model = "cifarnet", init, seen_classes, unlabeled, freeze;
  std::string labels, fit = "stretch", head = "token";
  std::int64_t image_size = 0, labeled = 0, crop = 0, split_seed = -1, bit_depth = 0;
  double validation = 0, conv_std = 0.01, resized_crop = 1, test_share = 0.2, rare_margin = 0;
  bool flip = false, shuffle = true, skip_bad_images = false, pretrained = false, balance = false;
  bool spread = false, through_centers = false;

  std::int64_t steps = 60000, batch = 100, lr_decay_every = 2000, lr_drop_at = 0, seed = 0,
               epochs = 0;
  std::string optimizer = "sgd", schedule = "step";
  double lr = 0.01, momentum = 0.9, lr_decay = 0.85, warm_up = 0;
  double weight_decay = 0, dropout = 0, decov = 0;

  std::string cluster = "none", empty = "keep";
  std::int64_t clusters = 100, reseed_every = -1, unroll = 0;
  LayerNumbers lambda = {{0.1}};
  double alpha = 0.9, temperature = 0;

  std::string device = "auto", precision = "tf32", conv = "auto", disable = "none";
  std::string tune = "auto", kernels = "any";
  std::int64_t threads = 0, image_memory = 0;

  std::string out;
  std::int64_t checkpoint_every = 1000, log_every = 100, evaluate_every = 0;
  bool report = true;

  std::uint64_t seed_of_splits() const { return split_seed < 0 ? seed : split_seed; }
  bool clusters_anything() const;
};

struct Setting {
  using Field = std::variant<std::string Settings::*, std::int64_t Settings::*, double Settings::*,
                             bool Settings::*, LayerNumbers Settings::*>;
  struct Range {
    double least = 0, most = 1e15;
    bool excludes_most = false;
  };

  std::string name;
  Field field;
  std::string help;
  Range range = {};
  std::vector<std::string> choices = {};  // a text without choices is a path or a layer
  bool per_layer = false;                 // takes a list of choices too, which may name layers
  std::string group = {};

  bool is_switch() const { return std::holds_alternative<bool Settings::*>(field); }
  bool is_path() const {
    return std::holds_alternative<std::string Settings::*>(field) && choices.empty() &&
           name != "freeze";
  }
  // Whether the setting says what is computed, rather than where or how it is reported.
  bool defines_experiment() const { return group != "Device" && group != "Output"; }
  std::string placeholder() const;

  Json get(const Settings& settings) const;
  // Throws the reason why `text` will not do.
  void set(Settings& settings, const std::string& text) const;
};

std::vector<std::string> comma_separated(const std::string& text);

// "fc=0" as {"fc", "0"}, and "0" as {"", "0"}.
std::pair<std::string, std::string> name_and_value(const std::string& item);

const std::vector<Setting>& all_settings();
const Setting* find_setting(std::string_view name);

// A value for a setting, as typed. `source` is a file and line, or empty for a flag.
struct Assignment {
  std::string name, value, source;

  bool is_from_preset() const { return source.starts_with("preset "); }
};
using Assignments = std::vector<Assignment>;

// Later assignments win. Throws a UsageError that names the one at fault.
Settings with_assignments(Settings settings, const Assignments& assignments);

// For a setting whose choices are in the order of an enumeration.
template <class Enum>
Enum choice_of(const Settings& settings, const char* name) {
  const Setting& of = *find_setting(name);
  return static_cast<Enum>(std::ranges::find(of.choices, value_text(of.get(settings))) -
                           of.choices.begin());
}

// What runs share if they differ only by their seed.
Json experiment_of(const Settings& settings);

// Refuses combinations that make no sense.
void check_combination(const Settings& settings, int processes);

// "baseline", or what the run adds to it: "sample", "dropout", "sample + soft".
std::string method_name(const Settings& settings);

}  // namespace parsimony
