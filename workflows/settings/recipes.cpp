#include "workflows/settings/recipes.h"

#include <fmt/ranges.h>

#include <set>

#include "datasets/cub.h"
#include "datasets/formats.h"
#include "datasets/label_table.h"
#include "workflows/settings/layer_settings.h"

namespace parsimony {
namespace {

// By label, without decoding a file. Whatever is wrong with the data is said when it is read.
std::map<int, int> listed_class_sizes(const Settings& settings) try {
  std::map<int, int> sizes;
  if (settings.data.labels.empty() && holds_published_set(settings.data.folder)) {
    const CubIndex index = read_cub_index(settings.data.folder, settings.data.encoding);
    for (std::size_t i = 0; i < index.images.size(); ++i)
      sizes[index.images[i].label] += index.is_training[i] ? 1 : 0;
    return sizes;
  }
  const FolderLayout layout = labelled_layout(settings.data.folder, settings.data.labels,
                                              {.encoding = settings.data.encoding});
  for (const ImageFile& file : layout.train) ++sizes[file.label];
  return sizes;
} catch (const std::runtime_error&) {
  return {};
}

class Resolver {
 public:
  Resolver(const std::string& model, const Assignments& given, const Assignments& resumed)
      : resumed_(resumed) {
    start_.model.name = model;
    start_.model.name = with_assignments(with_assignments(start_, resumed), given).model.name;
    for (const Assignments& part : {recipe_of(start_.model.name), resumed, given}) {
      for (const Assignment& one : part) (one.when.empty() ? plain_ : variations_).push_back(one);
    }
    std::ranges::copy_if(given, std::back_inserter(typed_), &Assignment::is_users);
  }

  // One variation may bring in another, as `scarce` freezes the network.
  ResolvedSettings resolve() const {
    std::set<std::string> asked;
    for (const Assignment& one : variations_) asked.insert(one.when);
    ResolvedSettings result = with_variations({});
    std::set<std::string> holding;
    for (std::size_t round = 0; round < asked.size(); ++round) {
      std::set<std::string> now = asked;
      std::erase_if(now, [&](const std::string& when) { return !holds(when, result.settings); });
      if (std::exchange(holding, now) == now) break;
      result = with_variations(holding);
    }
    if (result.settings.data.test_share == 0 && !assigns(typed_, "validation") &&
        !assigns(resumed_, "validation")) {
      result.settings.data.validation = 0;
      result.origins["validation"] = "test-share = 0";
    }
    return result;
  }

 private:
  bool holds(const std::string& when, const Settings& s) const {
    if (when == "adamw") return s.optimizer.update == Update::adamw;
    if (when == "pretrained") return s.model.pretrained || !s.model.init.empty();
    if (when == "frozen") return trains_only_last_layer(s);
    if (when == "thawed") return !trains_only_last_layer(s);
    if (when != "scarce")
      throw UsageError("[when.{}] is not adamw, pretrained, frozen, thawed or scarce", when);
    constexpr int few_images = 20;
    const bool has_other_plans = assigns(typed_, "lr") || s.optimizer.update == Update::adamw ||
                                 s.clustering.is_on() ||
                                 (assigns(typed_, "freeze") && !trains_only_last_layer(s));
    return s.model.pretrained && s.data.balance && !has_other_plans &&
           std::ranges::any_of(listed_class_sizes(with_whole_paths(s)),
                               [](const auto& size) { return size.second < few_images; });
  }

  bool may_vary(const Assignment& one) const {
    const bool is_length = one.name == "steps" || one.name == "epochs";
    if (is_length ? assigns(typed_, "steps") || assigns(typed_, "epochs")
                  : assigns(typed_, one.name))
      return false;
    // A run keeps what it has, so there a variation can only undo a preset.
    const Settings stored = with_assignments({}, resumed_);
    const Flag& flag = *find_flag(one.name);
    return resumed_.empty() || flag.get(stored) == flag.get(with_assignments(stored, {one}));
  }

  ResolvedSettings with_variations(const std::set<std::string>& holding) const {
    ResolvedSettings result{.settings = with_assignments(start_, plain_), .typed = typed_};
    for (const Assignment& one : variations_) {
      if (!holding.contains(one.when) || !may_vary(one)) continue;
      std::erase_if(result.varied,
                    [&](const Assignment& earlier) { return earlier.name == one.name; });
      result.varied.push_back(one);
    }
    result.settings = with_assignments(result.settings, result.varied);
    for (const Assignment& one : plain_)
      result.origins[one.name] = one.source.empty() ? "the command line" : one.source;
    for (const Assignment& one : result.varied)
      result.origins[one.name] = fmt::format("{}, when {}", one.source, one.when);
    return result;
  }

  const Assignments& resumed_;
  Settings start_;
  Assignments plain_, variations_, typed_;
};

}  // namespace

// By what is frozen, so that all the names for that get one recipe.
bool trains_only_last_layer(const Settings& settings) {
  if (settings.model.freeze.empty()) return false;
  const int side = settings.data.image_size > 0 ? settings.data.image_size : ReadOptions().side();
  const Network network = make_network(settings, {1, side, side, 3}, 2);
  return std::ranges::count(frozen_parameters(network, settings.model), false) <=
         std::ssize(network.nodes()[network.layers().back().node].parameters);
}

ResolvedSettings apply_recipe(const std::string& model, const Assignments& given,
                              const Assignments& resumed) {
  return Resolver(model, given, resumed).resolve();
}

std::string method_name(const Settings& s) {
  std::vector<std::string> parts;
  const auto add = [&](bool used, const std::string& name) {
    if (used) parts.push_back(name);
  };
  add(s.clustering.is_on(),
      s.clustering.modes.size() > 1 ? "mixed" : mode_name(s.clustering.modes.at(0).value));
  // What a model always has is its baseline.
  const Settings recipe = apply_recipe(s.model.name).settings;
  add(s.regularizers.weight_decay > 0 && recipe.regularizers.weight_decay == 0, "weight decay");
  add(s.regularizers.dropout > 0 && recipe.regularizers.dropout == 0, "dropout");
  add(s.regularizers.decov > 0, "DeCov");
  add(parts.empty(), "baseline");
  add(s.clustering.temperature > 0, "soft");
  add(s.clustering.unroll > 0, "unrolled");
  add((s.data.flip || s.data.crop > 0 || s.data.resized_crop < 1) && !recipe.data.flip,
      "augmented");
  add(s.data.balance, "balanced");
  add(s.data.spread, "spread");
  add(s.model.through_centers, "concepts");
  add(s.data.labeled > 0, fmt::format("{} labels", s.data.labeled));
  return fmt::format("{}", fmt::join(parts, " + "));
}

}  // namespace parsimony
