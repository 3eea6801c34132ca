#include "apps/settings/settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "apps/app.h"
#include "apps/settings/config.h"
#include "datasets/dataset.h"
#include "kernels/options.h"

namespace parsimony {
namespace {

Setting one_of(const char* name, Setting::Field field, const char* help,
               std::vector<std::string> choices) {
  return {.name = name, .field = field, .help = help, .choices = std::move(choices)};
}

Setting some_of(const char* name, Setting::Field field, const char* help,
                std::vector<std::string> choices) {
  return {
      .name = name, .field = field, .help = help, .choices = std::move(choices), .per_layer = true};
}

std::vector<Setting> make_table() {
  using S = Settings;
  std::vector<Setting> table;
  const auto group = [&](const char* title, std::initializer_list<Setting> members) {
    for (const Setting& member : members) table.emplace_back(member).group = title;
  };
  constexpr Setting::Range below_one{0, 1, true}, weight{0, 1e30};
  group(
      "Data",
      {{"data", &S::data, "Folder of IDX, CIFAR, CUB or class folders; else the embedded sample"},
       {"labels", &S::labels, "CSV with the columns path and label, in place of class folders"},
       {"image-size",
        &S::image_size,
        "Resize to this square; 0: the data's or the model's size",
        {0, max_image_side}},
       one_of("fit", &S::fit, "How an image becomes that square; center also crops off a margin",
              {"stretch", "crop", "pad", "center"}),
       {"bit-depth",
        &S::bit_depth,
        "Bits in use in 16-bit images, from 8; 0: all, with a warning if not",
        {0, 16}},
       {"test-share", &S::test_share,
        "Share of each class to test on, unless there are test images", below_one},
       {"validation", &S::validation,
        "Hold out this fraction of the training images, unless there is a validation folder",
        below_one},
       {"split-seed",
        &S::split_seed,
        "Decides which images are held out; -1: --seed does",
        {-1, 1e19}},
       {"skip-bad-images", &S::skip_bad_images,
        "Leave out files that cannot be decoded, and name them"},
       {"labeled", &S::labeled, "Keep the labels of this many images, balanced; 0: all", {0, 1e9}},
       {"unlabeled", &S::unlabeled, "Folder of more images for the clustering loss"},
       {"spread", &S::spread,
        "Guess the classes of the images without labels, and train on them too"},
       {"seen-classes", &S::seen_classes,
        "Use only this zero-shot split's training classes; or 'paper'"},
       {"balance", &S::balance, "Draw each class equally often"},
       {"shuffle", &S::shuffle, "Draw a new order each epoch (default)"},
       {"flip", &S::flip, "Mirror half of the training images"},
       {"crop", &S::crop, "Shift training images by up to this many pixels", {0, max_image_side}},
       {"resized-crop",
        &S::resized_crop,
        "Stretch a random part, of at least this share of the area; 1: off",
        {0.01, 1}}});
  std::vector<std::string> models;
  for (const ModelSpec& model : registered_models()) models.push_back(model.name);
  group(
      "Model",
      {one_of("model", &S::model, "The network", models),
       {"init", &S::init, "Start from this safetensors file's weights and centres"},
       {"pretrained", &S::pretrained, "Refuse to start without --init"},
       {"freeze", &S::freeze, "Train nothing up to and including this layer"},
       one_of("head", &S::head,
              "A transformer's classifier reads the class token, or the patches' mean",
              {"token", "mean"}),
       {"through-centers", &S::through_centers,
        "End by sharing --clusters concepts among the classes, and let the last layer see only "
        "those"},
       {"conv-std", &S::conv_std, "Deviation of cifarnet's first convolution weights", {0, 1e3}}});
  group("Optimiser",
        {{"steps", &S::steps, "Training steps"},
         {"epochs",
          &S::epochs,
          "Passes over the training images, in place of --steps; 0: off",
          {0, 1e6}},
         one_of("optimizer", &S::optimizer, "SGD with momentum, with Nesterov's, or AdamW",
                {"sgd", "nesterov", "adamw"}),
         one_of("schedule", &S::schedule, "The rate falls by --lr-decay, or along a cosine to zero",
                {"step", "cosine"}),
         {"warm-up", &S::warm_up, "The share of the steps over which the rate first rises", {0, 1}},
         {"batch", &S::batch, "Images per step, over all processes", {1, 1e6}},
         {"lr", &S::lr, "Learning rate", weight},
         {"momentum", &S::momentum, "SGD's momentum, or AdamW's first beta", below_one},
         {"lr-decay", &S::lr_decay, "Factor on the rate at each decay", {0, 1}},
         {"lr-decay-every", &S::lr_decay_every, "Steps between decays; 0: never"},
         {"lr-drop-at", &S::lr_drop_at, "Steps after which the rate is a tenth; 0: never"},
         {"seed", &S::seed, "Decides weights, order, splits and draws", {0, 1e19}}});
  group("Other regularisers",
        {{"weight-decay", &S::weight_decay, "L2 decay of weights, not biases", weight},
         {"dropout", &S::dropout, "Probability of dropping a unit", below_one},
         {"rare-margin",
          &S::rare_margin,
          "In training, lower each logit by this times log(most images / its class's)",
          {0, 10}},
         {"decov", &S::decov, "Weight of DeCov on the feature layer", weight}});
  group(
      "Clustering",
      {some_of("cluster", &S::cluster, "What a row is: for all layers, for each, or as LAYER=MODE",
               {"none", "sample", "spatial", "channel"}),
       {"clusters", &S::clusters, "Centres per layer, K", {1, 1e6}},
       {"lambda", &S::lambda,
        "Weight: for all layers, for each, or as LAYER=X; 0 leaves a layer alone", weight},
       {"alpha", &S::alpha, "The batch's share in a new centre", {0, 1}},
       one_of("empty", &S::empty, "What happens to a centre without rows", {"keep", "shrink"}),
       {"reseed-every",
        &S::reseed_every,
        "Steps between reseedings; 0: never, -1: each epoch",
        {-1}},
       {"temperature", &S::temperature, "Soft assignments; 0: hard", weight},
       {"unroll", &S::unroll, "k-means steps that the gradient flows through; 0: off", {0, 1000}}});
  std::vector<std::string> fast_paths = {"none", "all"};
  fast_paths.insert(fast_paths.end(), fast_path_names.begin(), fast_path_names.end());
  fast_paths.insert(fast_paths.end(), other_family_names.begin(), other_family_names.end());
  group("Device",
        {one_of("device", &S::device, "Where to compute", {"auto", "cpu", "cuda"}),
         one_of("precision", &S::precision,
                "bf16 stores activations in bfloat16; a CPU takes tf32 as fp32",
                {"fp32", "tf32", "bf16"}),
         one_of("conv", &S::conv, "Convolution; gemm turns off Winograd and the direct kernels",
                {"auto", "gemm", "cudnn"}),
         some_of("disable", &S::disable,
                 "Families of kernels to leave out; all: the GPU's fast paths, up to lrn",
                 fast_paths),
         one_of("tune", &S::tune, "Measure the kernels and take the fastest; auto: on a GPU",
                {"auto", "on", "off"}),
         one_of("kernels", &S::kernels, "own: neither cuDNN nor cuBLAS", {"any", "own"}),
         {"threads", &S::threads, "CPU threads; 0: one per core", {0, 1024}},
         {"image-memory",
          &S::image_memory,
          "MB of decoded files to keep; a larger set is streamed. 0: by the machine",
          {0, 1e9}}});
  group(
      "Output",
      {{"out", &S::out, "The run folder"},
       {"checkpoint-every", &S::checkpoint_every, "Steps between checkpoints; 0: only at the end"},
       {"log-every", &S::log_every, "Steps between lines of metrics; 0: only at the end"},
       {"evaluate-every",
        &S::evaluate_every,
        "Steps between logged validation (or test) scores; 0: never, -1: each epoch",
        {-1}},
       {"report", &S::report, "Write report.html at the end (default)"}});
  return table;
}

template <class Number>
Number parse_number(std::string_view text, const Setting::Range& range) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size())
    throw Error("'{}' is not a {}number", text, std::is_integral_v<Number> ? "whole " : "");
  const auto real = static_cast<double>(value);
  if (!(real >= range.least && (range.excludes_most ? real < range.most : real <= range.most))) {
    throw Error("{} is not from {:g} to {}{:g}", text, range.least,
                range.excludes_most ? "below " : "", range.most);
  }
  return value;
}

void parse(const Setting& setting, const std::string& text, std::int64_t& to) {
  to = parse_number<std::int64_t>(text, setting.range);
}
void parse(const Setting& setting, const std::string& text, double& to) {
  to = parse_number<double>(text, setting.range);
}

void parse(const Setting&, const std::string& text, bool& to) {
  if (text != "true" && text != "false") throw Error("'{}' is not true or false", text);
  to = text == "true";
}

void parse(const Setting& setting, const std::string& text, std::string& to) {
  const std::vector<std::string> items =
      setting.per_layer ? comma_separated(text) : std::vector{text};
  if (items.empty()) throw Error("has no values");
  for (const std::string& item : items) {
    const std::string choice = setting.name == "cluster" ? name_and_value(item).second : item;
    if (!setting.choices.empty() && std::ranges::count(setting.choices, choice) == 0)
      throw Error("'{}' is not one of {}", choice, fmt::join(setting.choices, ", "));
  }
  const bool all_alike = std::ranges::count(items, items[0]) == std::ssize(items);
  to = all_alike ? items[0] : fmt::format("{}", fmt::join(items, ","));
}

void parse(const Setting& setting, const std::string& text, LayerNumbers& to) {
  to = {{}, {}};
  for (const std::string& item : comma_separated(text)) {
    const auto [name, value] = name_and_value(item);
    to.names.push_back(name);
    to.values.push_back(parse_number<double>(value, setting.range));
  }
  if (to.values.empty()) throw Error("has no values");
}

}  // namespace

static void to_json(Json& json, const LayerNumbers& numbers) {
  std::vector<std::string> items;
  for (std::size_t i = 0; i < numbers.values.size(); ++i)
    items.push_back(fmt::format("{}{}{}", numbers.names[i], numbers.names[i].empty() ? "" : "=",
                                numbers.values[i]));
  json = std::ranges::max(numbers.names).empty() ? Json(numbers.values)
                                                 : Json(fmt::format("{}", fmt::join(items, ",")));
}

std::pair<std::string, std::string> name_and_value(const std::string& item) {
  const std::size_t at = item.find('=');
  if (at == std::string::npos) return {"", item};
  return {item.substr(0, at), item.substr(at + 1)};
}

std::vector<std::string> comma_separated(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream list(text);
  for (std::string item; std::getline(list >> std::ws, item, ',');)
    items.push_back(item.substr(0, item.find_last_not_of(" \t") + 1));
  return items;
}

const std::vector<Setting>& all_settings() {
  static const std::vector<Setting> table = make_table();
  return table;
}

const Setting* find_setting(std::string_view name) {
  const auto found = std::ranges::find(all_settings(), name, &Setting::name);
  return found == all_settings().end() ? nullptr : &*found;
}

std::string Setting::placeholder() const {
  if (name == "freeze") return "LAYER";
  if (!choices.empty()) return fmt::format("{}", fmt::join(choices, "|"));
  return std::array{"PATH", "N", "X", "", "X[,X...]"}[field.index()];
}

Json Setting::get(const Settings& settings) const {
  return std::visit([&](auto member) { return Json(settings.*member); }, field);
}

void Setting::set(Settings& settings, const std::string& text) const {
  std::visit([&](auto member) { parse(*this, text, settings.*member); }, field);
}

Settings with_assignments(Settings settings, const Assignments& assignments) {
  for (const auto& [name, value, source] : assignments) {
    try {
      const Setting* setting = find_setting(name);
      if (!setting) throw Error("there is no such setting");
      setting->set(settings, value);
      if (name == "steps") settings.epochs = 0;
    } catch (const Error& error) {
      throw UsageError("{}{}: {}", source.empty() ? "--" : source + ": ", name, error.what());
    }
  }
  return settings;
}

Json experiment_of(const Settings& settings) {
  Json experiment;
  for (const Setting& setting : all_settings()) {
    if (setting.defines_experiment() && setting.name != "seed")
      experiment[setting.name] = setting.get(settings);
  }
  return experiment;
}

bool Settings::clusters_anything() const {
  return cluster != "none" && std::ranges::max(lambda.values) > 0;
}

void check_combination(const Settings& s, int processes) {
  const auto refuse = [](bool senseless, const char* message) {
    if (senseless) throw UsageError("{}", message);
  };
  const bool clustered = s.clusters_anything();
  const bool semi_supervised = s.labeled > 0 || !s.unlabeled.empty();
  refuse(!clustered && s.temperature > 0, "--temperature needs --cluster and a --lambda above 0");
  refuse(!clustered && s.unroll > 0, "--unroll needs --cluster and a --lambda above 0");
  refuse(
      !clustered && !s.spread && !s.unlabeled.empty(),
      "--unlabeled images feed only the clustering loss, so they need --cluster, or else --spread");
  refuse(semi_supervised && find_model(s.model).task == Task::reconstruct,
         "--labeled and --unlabeled are for classifiers: the autoencoder uses no labels");
  refuse(semi_supervised && clustered && s.batch < 2,
         "--batch must be at least 2 to hold labelled and unlabelled images");
  refuse(s.spread && s.init.empty() && !s.pretrained,
         "--spread goes by the features of --init, and there is none");
  refuse(s.spread && find_model(s.model).task == Task::reconstruct, "--spread is for classifiers");
  refuse(s.bit_depth > 0 && s.bit_depth < 8, "--bit-depth is from 8 to 16, or 0");
  refuse(s.rare_margin > 0 && find_model(s.model).task == Task::reconstruct,
         "--rare-margin is for classifiers");
  refuse(s.crop > 0 && s.resized_crop < 1,
         "--crop and --resized-crop do not combine; give --crop 0 or --resized-crop 1");
  refuse(s.conv == "cudnn" && s.device == "cpu", "--conv cudnn needs a GPU, not --device cpu");
  refuse(s.conv == "cudnn" &&
             (s.kernels == "own" || std::ranges::count(comma_separated(s.disable), "cudnn") > 0),
         "--conv cudnn does not combine with --kernels own or --disable cudnn");
  refuse(processes > 1 && s.decov > 0,
         "--decov needs the whole batch in one process, and several were started");
  refuse(
      processes > 1 && (s.temperature > 0 || s.unroll > 0),
      "--temperature and --unroll need the whole batch in one process, and several were started");
  refuse(s.batch < processes, "--batch must be at least the number of processes");
}

std::string method_name(const Settings& s) {
  std::vector<std::string> parts;
  const auto add = [&](bool used, const std::string& name) {
    if (used) parts.push_back(name);
  };
  add(s.clusters_anything(),
      comma_separated(s.cluster).size() > 1 ? "mixed" : name_and_value(s.cluster).second);
  const Settings recipe = resolve_settings(s.model, {});  // what a model always has is its baseline
  add(s.weight_decay > 0 && recipe.weight_decay == 0, "weight decay");
  add(s.dropout > 0 && recipe.dropout == 0, "dropout");
  add(s.decov > 0, "DeCov");
  add(parts.empty(), "baseline");
  add(s.temperature > 0, "soft");
  add(s.unroll > 0, "unrolled");
  add((s.flip || s.crop > 0 || s.resized_crop < 1) && !recipe.flip, "augmented");
  add(s.balance, "balanced");
  add(s.spread, "spread");
  add(s.through_centers, "concepts");
  add(s.labeled > 0, fmt::format("{} labels", s.labeled));
  return fmt::format("{}", fmt::join(parts, " + "));
}

}  // namespace parsimony
