#include "workflows/settings/flags.h"

#include <fmt/ranges.h>

#include <charconv>
#include <sstream>

#include "models/registry.h"

namespace parsimony {
namespace {

constexpr std::array mode_names = {"none", "sample", "spatial", "channel"};

template <class Part, class All>
auto& part_of(All& all) {
  using Found = std::conditional_t<std::is_const_v<All>, const Part&, Part&>;
  return std::get<Found>(std::tie(all, all.data, all.model, all.optimizer, all.regularizers,
                                  all.clustering, all.device, all.output));
}

// A setting's text is what its `Limits` can read and write: a Range or Choices.
struct Range {
  double least = 0, most = 1e15;
  bool excludes_most = false;

  template <class Number>
  void read(std::string_view text, Number& to) const {
    if (text.starts_with('+')) text.remove_prefix(1);
    std::conditional_t<std::is_integral_v<Number>, std::int64_t, double> value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size())
      throw Error("'{}' is not a {}number", text, std::is_integral_v<Number> ? "whole " : "");
    const auto real = static_cast<double>(value);
    if (!(real >= least && (excludes_most ? real < most : real <= most)))
      throw Error("{} is not from {:g} to {}{:g}", text, least, excludes_most ? "below " : "",
                  most);
    to = static_cast<Number>(value);
  }
  static void read(std::string_view text, bool& to) {
    if (text != "true" && text != "false") throw Error("'{}' is not true or false", text);
    to = text == "true";
  }
  static void read(std::string_view text, std::string& to) { to = text; }
  static Json write(const auto& value) { return value; }
};

// In the order of an enumeration.
struct Choices {
  std::vector<std::string> names;

  template <class Choice>
  void read(std::string_view text, Choice& to) const {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) throw Error("'{}' is not one of {}", text, fmt::join(names, ", "));
    if constexpr (std::is_enum_v<Choice>) {
      to = static_cast<Choice>(found - names.begin());
    } else {
      to = text;
    }
  }
  Json write(auto choice) const { return names.at(static_cast<int>(choice)); }
  static Json write(const std::string& choice) { return choice; }
};

void read_value(const auto& limits, const std::string& text, auto& to) { limits.read(text, to); }
Json write_value(const auto& limits, const auto& value) { return limits.write(value); }

template <class T>
void read_value(const auto& limits, const std::string& text, ForLayer<T>& to) {
  const std::size_t sign = text.find('=');
  if (sign != std::string::npos) to.layer = text.substr(0, sign);
  limits.read(text.substr(sign + 1), to.value);
}
template <class T>
Json write_value(const auto& limits, const ForLayer<T>& one) {
  const Json value = limits.write(one.value);
  return one.layer.empty() ? value : Json(one.layer + "=" + value_text(value));
}

template <class Limits, class T>
void read_value(const Limits& limits, const std::string& text, std::vector<T>& to) {
  to.clear();
  for (const std::string& item : comma_separated(text)) read_value(limits, item, to.emplace_back());
  if (to.empty()) throw Error("has no values");
  if (std::is_same_v<Limits, Choices> && std::ranges::count(to, to[0]) == std::ssize(to))
    to.resize(1);
}
// Plain numbers are an array, and any other list is text.
template <class T>
Json write_value(const auto& limits, const std::vector<T>& values) {
  Json items = Json::array();
  for (const T& one : values) items.push_back(write_value(limits, one));
  return std::all_of(items.begin(), items.end(), std::mem_fn(&Json::is_number))
             ? items
             : Json(flag_text(items));
}

void read_value(const Range&, const std::string& text, Tables& to) {
  to.clear();
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) to.push_back(line);
}
Json write_value(const Range&, const Tables& tables) {
  return fmt::format("{}", fmt::join(tables, "\n"));
}

template <class Part, class T>
Flag flag_for(const char* name, T Part::*member, const char* help, std::string placeholder,
              const auto& limits) {
  return {name, help, std::move(placeholder),
          [=](const Settings& all) { return write_value(limits, part_of<Part>(all).*member); },
          [=](Settings& all, const std::string& text) {
            read_value(limits, text, part_of<Part>(all).*member);
          }};
}

template <class Part, class T>
Flag flag(const char* name, T Part::*member, const char* help, Range range = {}) {
  const char* const placeholder = std::is_same_v<T, bool>          ? ""
                                  : std::is_integral_v<T>          ? "N"
                                  : std::is_same_v<T, double>      ? "X"
                                  : std::is_same_v<T, std::string> ? "PATH"
                                                                   : "X[,X...]";
  return flag_for(name, member, help, placeholder, range);
}

Flag named(const char* name, auto member, const char* help, const char* placeholder) {
  return flag_for(name, member, help, placeholder, Range{});
}

Flag one_of(const char* name, auto member, const char* help,
            const std::vector<std::string>& names) {
  return flag_for(name, member, help, fmt::format("{}", fmt::join(names, "|")), Choices{names});
}

// A program may register a model at any time.
Flag model_flag() {
  Flag model = named("model", &ModelSettings::name, "The network", "NAME");
  model.set = [](Settings& all, const std::string& text) {
    Choices models;
    for (const ModelSpec& one : registered_models()) models.names.push_back(one.name);
    models.read(text, all.model.name);
  };
  return model;
}

std::vector<Flag> make_table() {
  std::vector<Flag> table;
  const auto group = [&](const char* title, std::initializer_list<Flag> members) {
    for (const Flag& member : members) table.emplace_back(member).group = title;
  };
  constexpr Range below_one{0, 1, true}, weight{0, 1e30};
  group(
      "Data",
      {flag("data", &DataSettings::folder,
            "Folder of IDX, CIFAR, CUB or class folders; else the embedded sample"),
       named("labels", &DataSettings::labels,
             "CSV with the columns path and label, in place of class folders; repeat it for each "
             "split's",
             "PATH"),
       named("encoding", &DataSettings::encoding,
             "Of a table that is not Unicode, such as windows-1252", "NAME"),
       flag("image-size", &DataSettings::image_size,
            "Resize to this square; 0: the data's or the model's size", {0, max_image_side}),
       one_of("fit", &DataSettings::framing,
              "How an image becomes that square; center also crops off a margin",
              {"stretch", "crop", "pad", "center"}),
       flag("bit-depth", &DataSettings::bit_depth,
            "Bits in use in 16-bit images, from 8; 0: as many as the files use", {0, 16}),
       flag("scaled-decoding", &DataSettings::scaled_decoding,
            "Decode a large JPEG at a half, a quarter or an eighth of its size (default)"),
       flag("test-share", &DataSettings::test_share,
            "Share of each class to test on, unless there are test images", below_one),
       flag("validation", &DataSettings::validation,
            "Hold out this fraction of the training images, unless there is a validation folder",
            below_one),
       flag("split-seed", &DataSettings::split_seed,
            "Decides which images are held out; -1: --seed does", {-1, 1e19}),
       flag("skip-bad-images", &DataSettings::skip_bad_images,
            "Leave out files that cannot be decoded, and name them"),
       flag("labeled", &DataSettings::labeled,
            "Keep the labels of this many images, balanced; 0: all", {0, 1e9}),
       flag("unlabeled", &DataSettings::unlabeled, "Folder of more images for the clustering loss"),
       flag("spread", &DataSettings::spread,
            "Guess the classes of the images without labels, and train on them too"),
       flag("seen-classes", &DataSettings::seen_classes,
            "Use only this zero-shot split's training classes; or 'paper'"),
       flag("balance", &DataSettings::balance, "Draw each class equally often"),
       flag("shuffle", &DataSettings::shuffle, "Draw a new order each epoch (default)"),
       flag("flip", &DataSettings::flip, "Mirror half of the training images"),
       flag("crop", &DataSettings::crop, "Shift training images by up to this many pixels",
            {0, max_image_side}),
       flag("resized-crop", &DataSettings::resized_crop,
            "Stretch a random part, of at least this share of the area; 1: off", {0.01, 1})});
  group(
      "Model",
      {model_flag(),
       flag(
           "init", &ModelSettings::init,
           "Start from these weights and centres: a safetensors file, a run, or a hub model's name "
           "or folder"),
       flag("pretrained", &ModelSettings::pretrained,
            "Start from published weights, which are fetched once unless --init gives them"),
       named("freeze", &ModelSettings::freeze, "Train nothing up to and including this layer",
             "LAYER"),
       one_of("head", &ModelSettings::head,
              "A transformer's classifier reads the class token, or the patches' mean",
              {"token", "mean"}),
       flag("through-centers", &ModelSettings::through_centers,
            "End by sharing --clusters concepts among the classes, and let the last layer see only "
            "those"),
       flag("from-centers", &ModelSettings::from_centers,
            "Start a new last layer on frozen features by choosing the nearest class centre"),
       flag("conv-std", &ModelSettings::conv_std,
            "Deviation of cifarnet's first convolution weights", {0, 1e3})});
  group(
      "Optimiser",
      {flag("steps", &OptimizerSettings::steps, "Training steps"),
       flag("epochs", &OptimizerSettings::epochs,
            "Passes over the training images, in place of --steps; 0: off", {0, 1e6}),
       one_of("optimizer", &OptimizerSettings::update,
              "SGD with momentum, with Nesterov's, or AdamW", {"sgd", "nesterov", "adamw"}),
       one_of("schedule", &OptimizerSettings::schedule,
              "The rate falls by --lr-decay, or along a cosine to zero", {"step", "cosine"}),
       flag("warm-up", &OptimizerSettings::warm_up,
            "The share of the steps over which the rate first rises", {0, 1}),
       flag("batch", &OptimizerSettings::batch, "Images per step, over all processes", {1, 1e6}),
       flag("lr", &OptimizerSettings::lr, "Learning rate", weight),
       flag("momentum", &OptimizerSettings::momentum, "SGD's momentum, or AdamW's first beta",
            below_one),
       flag("lr-decay", &OptimizerSettings::lr_decay, "Factor on the rate at each decay", {0, 1}),
       flag("lr-decay-every", &OptimizerSettings::lr_decay_every, "Steps between decays; 0: never"),
       flag("lr-drop-at", &OptimizerSettings::lr_drop_at,
            "Steps after which the rate is a tenth; 0: never"),
       flag("seed", &Settings::seed, "Decides weights, order, splits and draws", {0, 1e19})});
  group(
      "Other regularisers",
      {flag("weight-decay", &RegularizerSettings::weight_decay, "L2 decay of weights, not biases",
            weight),
       flag("dropout", &RegularizerSettings::dropout, "Probability of dropping a unit", below_one),
       flag("rare-margin", &RegularizerSettings::rare_margin,
            "In training, lower each logit by this times log(most images / its class's)", {0, 10}),
       flag("decov", &RegularizerSettings::decov, "Weight of DeCov on the feature layer", weight)});
  group("Clustering",
        {one_of("cluster", &ClusterSettings::modes,
                "What a row is: for all layers, for each, or as LAYER=MODE",
                {mode_names.begin(), mode_names.end()}),
         flag("clusters", &ClusterSettings::k, "Centres per layer, K", {1, 1e6}),
         flag("lambda", &ClusterSettings::lambda,
              "Weight: for all layers, for each, or as LAYER=X; 0 leaves a layer alone", weight),
         flag("alpha", &ClusterSettings::alpha, "The batch's share in a new centre", {0, 1}),
         one_of("empty", &ClusterSettings::empty, "What happens to a centre without rows",
                {"keep", "shrink"}),
         flag("reseed-every", &ClusterSettings::reseed_every,
              "Steps between reseedings; 0: never, -1: each epoch", {-1}),
         flag("temperature", &ClusterSettings::temperature, "Soft assignments; 0: hard", weight),
         flag("unroll", &ClusterSettings::unroll,
              "k-means steps that the gradient flows through; 0: off", {0, 1000})});
  std::vector<std::string> fast_paths = {"none", "all"};
  fast_paths.insert(fast_paths.end(), fast_path_names.begin(), fast_path_names.end());
  fast_paths.insert(fast_paths.end(), other_family_names.begin(), other_family_names.end());
  group(
      "Device",
      {one_of("device", &DeviceSettings::choice, "Where to compute", {"auto", "cpu", "cuda"}),
       one_of("precision", &DeviceSettings::precision,
              "bf16 stores activations in bfloat16, and int8 multiplies a frozen transformer's in "
              "bytes; auto is int8 where that is faster and as accurate, and else tf32, which a "
              "CPU takes as fp32",
              {"auto", "fp32", "tf32", "bf16", "int8"}),
       one_of("conv", &DeviceSettings::conv,
              "Convolution; gemm turns off Winograd and the direct kernels",
              {"auto", "gemm", "cudnn"}),
       one_of("disable", &DeviceSettings::disable,
              "Families of kernels to leave out; all: the GPU's fast paths, up to lrn", fast_paths),
       one_of("tune", &DeviceSettings::tune,
              "Measure the kernels and take the fastest; auto: on a GPU", {"auto", "on", "off"}),
       one_of("kernels", &DeviceSettings::kernels, "own: neither cuDNN nor cuBLAS", {"any", "own"}),
       flag("threads", &DeviceSettings::threads, "CPU threads; 0: one per core", {0, 1024}),
       flag("image-memory", &DeviceSettings::image_memory,
            "MB of decoded files to keep; a larger set is streamed. 0: by the machine", {0, 1e9})});
  group("Output",
        {flag("out", &OutputSettings::folder, "The run folder"),
         flag("checkpoint-every", &OutputSettings::checkpoint_every,
              "Steps between checkpoints; 0: only at the end"),
         flag("log-every", &OutputSettings::log_every,
              "Steps between lines of metrics; 0: only at the end"),
         flag("evaluate-every", &OutputSettings::evaluate_every,
              "Steps between logged validation (or test) scores; 0: never, -1: each epoch", {-1}),
         flag("report", &OutputSettings::report, "Write report.html at the end (default)")});
  return table;
}

}  // namespace

const std::vector<Flag>& all_flags() {
  static const std::vector<Flag> table = make_table();
  return table;
}

const Flag* find_flag(std::string_view name) {
  const auto found = std::ranges::find(all_flags(), name, &Flag::name);
  return found == all_flags().end() ? nullptr : &*found;
}

Settings with_assignments(Settings settings, const Assignments& assignments) {
  for (const Assignment& one : assignments) {
    try {
      const Flag* flag = find_flag(one.name);
      if (!flag) throw Error("there is no such setting");
      flag->set(settings, one.value);
      if (one.name == "steps") settings.optimizer.epochs = 0;
    } catch (const Error& error) {
      throw UsageError("{}{}: {}", one.source.empty() ? "--" : one.source + ": ", one.name,
                       error.what());
    }
  }
  return settings;
}

bool assigns(const Assignments& assignments, std::string_view name) {
  return std::ranges::count(assignments, name, &Assignment::name) > 0;
}

Json experiment_of(const Settings& settings) {
  Json experiment;
  for (const Flag& flag : all_flags()) {
    if (flag.defines_experiment() && flag.name != "seed")
      experiment[flag.name] = flag.get(settings);
  }
  return experiment;
}

std::string value_to_share(const Flag& flag, const Json& value, int parts) {
  if (flag.placeholder != "PATH") return value_text(value);
  Tables paths;
  read_value(Range{}, value, paths);
  for (std::string& path : paths) {
    const std::filesystem::path whole = std::filesystem::path(path).relative_path();
    const std::vector<std::string> names(whole.begin(), whole.end());
    const std::ptrdiff_t home = path.starts_with("/home/") && names.size() > 1 ? 2 : 0;
    path = fmt::format("{}", fmt::join(names.begin() + std::max(std::ssize(names) - parts, home),
                                       names.end(), "/"));
  }
  return fmt::format("{}", fmt::join(paths, ", "));
}

std::vector<std::string> comma_separated(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream list(text);
  for (std::string item; std::getline(list >> std::ws, item, ',');)
    items.push_back(item.substr(0, item.find_last_not_of(" \t") + 1));
  return items;
}

const char* mode_name(ClusterMode mode) { return mode_names.at(static_cast<int>(mode)); }

}  // namespace parsimony
