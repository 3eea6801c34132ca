// What a training run is asked to do. The values here are the paper's recipe for CIFAR-10. For
// another model, start from resolve_settings, which applies its recipe.
#pragma once

#include "datasets/dataset.h"
#include "engine/training/trainer.h"
#include "models/networks.h"

namespace parsimony {

// One value for all layers, one for each in order, or some by name.
template <class T>
struct ForLayer {
  T value;
  std::string layer = {};

  bool operator==(const ForLayer&) const = default;
};
template <class T>
using PerLayer = std::vector<ForLayer<T>>;

// The paths of tables of labels. As a setting's text, each is on a line.
struct Tables : std::vector<std::string> {
  using vector::vector;
};

struct DataSettings {
  std::string folder = {};    // empty: the embedded sample
  Tables labels = {};         // in place of class folders
  std::string encoding = {};  // of a table that is not Unicode
  int image_size = 0;         // 0: the data's own
  Framing framing = Framing::stretch;
  int bit_depth = 0;  // 0: as many as the 16-bit files use
  bool scaled_decoding = true;
  double test_share = 0.2, validation = 0;
  std::int64_t split_seed = -1;  // -1: the run's seed
  bool skip_bad_images = false;
  int labeled = 0;  // how many images keep their labels; 0: all
  std::string unlabeled = {};
  bool spread = false;  // guess the missing labels, and train on them too
  std::string seen_classes = {};
  bool balance = false, shuffle = true, flip = false;
  int crop = 0;
  double resized_crop = 1;
};

struct ModelSettings {
  std::string name = "cifarnet";
  std::string init = {};
  bool pretrained = false;  // `init` must hold every layer but the last
  std::string freeze = {};  // the last layer that is not trained
  TransformerHead head = TransformerHead::class_token;
  bool through_centers = false;
  bool from_centers = false;  // a last layer on frozen features starts at the class centres
  double conv_std = 0.01;
};

enum class ScheduleKind { step, cosine };

struct OptimizerSettings {
  Index steps = 60000;
  Index epochs = 0;  // above 0, they decide the steps
  Update update = Update::momentum;
  ScheduleKind schedule = ScheduleKind::step;
  double warm_up = 0;
  int batch = 100;
  double lr = 0.01, momentum = 0.9, lr_decay = 0.85;
  Index lr_decay_every = 2000, lr_drop_at = 0;
};

struct RegularizerSettings {
  double weight_decay = 0, dropout = 0, rare_margin = 0, decov = 0;
};

struct ClusterSettings {
  PerLayer<ClusterMode> modes = {{ClusterMode::none}};
  int k = 100;
  PerLayer<double> lambda = {{0.1}};
  double alpha = 0.9;
  EmptyRule empty = EmptyRule::keep;
  Index reseed_every = -1;  // 0: never; -1: each epoch
  double temperature = 0;
  int unroll = 0;

  bool has_modes() const { return modes != PerLayer<ClusterMode>{{ClusterMode::none}}; }
  bool is_on() const {
    return has_modes() &&
           std::ranges::any_of(lambda, [](const auto& one) { return one.value > 0; });
  }
};

// int8 is for frozen transformers, and tf32 for the rest of such a run.
enum class PrecisionChoice { automatic, fp32, tf32, bf16, int8 };
enum class Tuning { automatic, on, off };
enum class KernelSource { any, own };

struct DeviceSettings {
  DeviceChoice choice = DeviceChoice::automatic;
  PrecisionChoice precision = PrecisionChoice::automatic;
  ConvProvider conv = ConvProvider::automatic;
  std::vector<std::string> disable = {"none"};  // families of kernels
  Tuning tune = Tuning::automatic;
  KernelSource kernels = KernelSource::any;
  int threads = 0;       // 0: one for each core
  int image_memory = 0;  // in MB; 0: by the machine
};

struct OutputSettings {
  std::string folder = {};
  Index checkpoint_every = 1000, log_every = 100;
  Index evaluate_every = 0;  // 0: never; -1: each epoch
  bool report = true;
};

struct Settings {
  DataSettings data = {};
  ModelSettings model = {};
  OptimizerSettings optimizer = {};
  RegularizerSettings regularizers = {};
  ClusterSettings clustering = {};
  DeviceSettings device = {};
  OutputSettings output = {};
  std::int64_t seed = 0;

  std::uint64_t seed_of_splits() const { return data.split_seed < 0 ? seed : data.split_seed; }
};

// Throws a UsageError for a value out of range, or a combination that makes no sense.
void check_settings(const Settings& settings, int processes = 1);

// A config file then repeats the run from any folder.
Settings with_whole_paths(Settings settings);
// The deepest one that holds them all. It is empty if there are none.
std::string folder_above(const std::vector<std::string>& files);

}  // namespace parsimony
