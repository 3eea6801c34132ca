#include "engine/training/checkpoint.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "engine/error.h"

namespace parsimony {
namespace {

using Sizes = StoredTensor::Sizes;

// Swaps the two inner axes of an array of (any number) x rows x columns.
std::vector<float> swap_inner_axes(std::vector<float> values, Index rows, Index columns) {
  if (rows == 1 || columns == 1) return values;
  std::vector<float> swapped(values.size());
  for (Index block = 0; block < std::ssize(values); block += rows * columns) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j)
        swapped[block + j * rows + i] = values[block + i * columns + j];
    }
  }
  return swapped;
}

std::vector<float> channels_first(std::vector<float> values, const Shape& s) {
  return swap_inner_axes(std::move(values), Index{s.h} * s.w, s.c);
}
std::vector<float> channels_last(std::vector<float> values, const Shape& s) {
  return swap_inner_axes(std::move(values), s.c, Index{s.h} * s.w);
}

// A parameter: where it lies in the model's buffer, and how a file holds it.
struct StoredParameter {
  std::string name;
  bool is_buffer, is_frozen;
  Index offset;
  Shape shape;
  Sizes stored_shape;

  // Empty unless the file has the values just as the model needs them.
  std::span<const float> as_stored(const TensorFile& file, const std::string& prefix) const {
    return shape.h * shape.w == 1 ? file.tensor(prefix + name, stored_shape).in_place()
                                  : std::span<const float>();
  }
  void load(const TensorFile& file, const std::string& prefix, const Buffer<float>& to) const {
    if (const auto values = as_stored(file, prefix); !values.empty() && are_finite(values))
      return to.upload(values, offset);
    to.upload(channels_last(file.floats(prefix + name, stored_shape), shape), offset);
  }
};

std::vector<StoredParameter> parameters_of(const Model& model) {
  std::vector<StoredParameter> stored;
  for (const Parameter& p : model.network().parameters()) {
    const Shape& s = p.shape;
    const std::array<Sizes, 3> by_layout = {
        {{s.n, s.c, s.h, s.w}, {s.n, s.image_size()}, {s.size()}}};
    stored.push_back({.name = p.name,
                      .is_buffer = p.role == Parameter::Role::buffer,
                      .is_frozen = model.parameters()[stored.size()].frozen(),
                      .offset = model.offset_of(model.parameters()[stored.size()]),
                      .shape = p.layout == Parameter::Layout::vector
                                   ? Shape{.c = static_cast<int>(s.size())}
                                   : s,
                      .stored_shape = p.stored_sizes.empty() ? by_layout[static_cast<int>(p.layout)]
                                                             : p.stored_sizes});
  }
  return stored;
}

// Calls visit(the prefix of its name, a buffer in the model's layout) for what is kept of p.
template <class Visit>
void for_each_copy(const StoredParameter& p, const Model& model, const TrainingState& state,
                   const Visit& visit) {
  visit("", model.values());
  if (!p.is_buffer) visit("state.velocity.", state.velocity);
  if (!p.is_buffer && state.mean_square) visit("state.mean_square.", state.mean_square);
}

void refuse_divergence(const TensorFile& checkpoint) {
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!are_finite(tensor.in_place()))
      throw Diverged(
          "training diverged at step {}: {} is no longer finite; try a lower learning rate",
          checkpoint.text("step"), name);
  }
}

// What the file has for regularisers that were not given is kept for later, or else refused.
void restore_regularizers(TrainingState& state, const Regularizers& regularizers,
                          const TensorFile& file) {
  TensorFile taken;
  for (Regularizer* regularizer : regularizers) {
    regularizer->restore_from(file);
    regularizer->save_to(taken);
  }
  state.unclaimed = {.tensors = {}, .metadata = {}, .source = file.source};
  for (const auto& [name, tensor] : file.tensors) {
    if (taken.tensors.contains(name)) continue;
    if (name.starts_with("state.regularizers."))
      throw Error("{}: has {}, and no regulariser was given for it", file.source, name);
    if (name.ends_with(".centers") || name.starts_with("state.hits."))
      state.unclaimed.tensors[name] = tensor;
  }
}

}  // namespace

TensorFile make_checkpoint(Trainer& trainer, bool with_frozen) {
  return make_checkpoint(trainer.model(), trainer.state(), trainer.regularizers(), with_frozen);
}

void restore_checkpoint(Trainer& trainer, const TensorFile& file) {
  restore_checkpoint(trainer.model(), trainer.state(), trainer.regularizers(), file);
}

TensorFile make_checkpoint(const Model& model, const TrainingState& state,
                           const Regularizers& regularizers, bool with_frozen) {
  state.check_divergence();
  TensorFile file{{},
                  {{"format_version", std::to_string(checkpoint_format_version)},
                   {"format", "pt"},
                   {"model", model.network().name()},
                   {"step", std::to_string(state.steps_done)}}};
  for (const StoredParameter& p : parameters_of(model)) {
    if (p.is_frozen && !p.is_buffer) file.metadata["has_frozen"] = "true";
    if (p.is_frozen && !p.is_buffer && !with_frozen) continue;
    for_each_copy(p, model, state, [&](const std::string& prefix, const Buffer<float>& from) {
      std::vector<float> values = from.download(p.offset, p.shape.size());
      // A parameter that was frozen in the middle of training has a state to go on from.
      if (p.is_frozen && !prefix.empty() && std::ranges::count(values, 0) == std::ssize(values))
        return;
      file.tensors[prefix + p.name] =
          StoredTensor::of(channels_first(std::move(values), p.shape), p.stored_shape);
    });
  }
  for (const Layer& layer : model.network().layers()) {
    if (!file.tensors.contains(layer.name + ".running_mean")) continue;
    (file.tensors[layer.name + ".num_batches_tracked"] =
         StoredTensor::of(std::vector{state.steps_done}))
        .shape = {};  // PyTorch expects it
  }
  for (const Regularizer* regularizer : regularizers) regularizer->save_to(file);
  file.tensors["state.steps"] =
      StoredTensor::of(std::vector{state.steps_done, state.steps_in_totals});
  file.tensors["state.metric_totals"] = StoredTensor::of(state.totals.download());
  refuse_divergence(file);
  return file;
}

void check_format_version(const TensorFile& file) {
  if (const std::string& version = file.text("format_version");
      version != std::to_string(checkpoint_format_version)) {
    throw Error("{}: has format version {}, and this release reads version {}", file.source,
                version, checkpoint_format_version);
  }
}

void load_weights(Model& model, const TensorFile& file) {
  for (const StoredParameter& p : parameters_of(model)) p.load(file, "", model.values());
}

void load_for_inference(Model& model, const TensorFile& file) {
  const std::vector<StoredParameter> all = parameters_of(model);
  const bool is_on_host = model.device().backend().kind() == "cpu";
  std::vector<std::span<const float>> lent(all.size());
  for (std::size_t i = 0; is_on_host && i < all.size(); ++i) {
    if (all[i].is_frozen && !all[i].is_buffer) lent[i] = all[i].as_stored(file, "");
  }
#pragma omp parallel for schedule(dynamic) if (is_on_host)
  for (std::span<const float>& values : lent) {
    if (!are_finite(values)) values = {};  // and load() says so
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (lent[i].empty()) {
      all[i].load(file, "", model.values());
    } else {
      model.borrow(static_cast<int>(i), lent[i].data(),
                   std::make_shared<SharedBytes>(file.tensors.at(all[i].name).bytes));
    }
  }
}

void restore_checkpoint(Model& model, TrainingState& state, const Regularizers& regularizers,
                        const TensorFile& file) {
  check_format_version(file);
  const auto is_adamws = [](const auto& entry) {
    return entry.first.starts_with("state.mean_square.");
  };
  if (!state.mean_square && std::ranges::any_of(file.tensors, is_adamws))
    state.mean_square = Buffer<float>::zeros(model.device(), model.values().size());
  for (const StoredParameter& p : parameters_of(model)) {
    const bool was_frozen =
        file.metadata.contains("has_frozen") && !file.tensors.contains("state.velocity." + p.name);
    for_each_copy(p, model, state, [&](const std::string& prefix, const Buffer<float>& to) {
      if (prefix.empty() || !was_frozen) return p.load(file, prefix, to);
      model.device().backend().clear(to.data() + p.offset, p.shape.size() * sizeof(float));
    });
  }
  const std::vector<Index> steps = file.tensor("state.steps", {2}).integers();
  if (steps[1] < 0 || steps[1] > steps[0])
    throw Error("{}: its step count is damaged", file.source);
  state.steps_done = steps[0];
  state.steps_in_totals = steps[1];
  state.step.upload({&state.steps_done, 1});
  state.diverged_at.upload(std::vector<Index>{0});
  restore_regularizers(state, regularizers, file);
  state.totals.upload(file.tensor("state.metric_totals", {state.totals.size()}).doubles());
}

TensorFile without_wrapper_names(TensorFile file) {
  for (auto& [name, tensor] : std::exchange(file.tensors, {})) {
    std::string bare = name;
    while (bare.starts_with("module.") || bare.starts_with("_orig_mod."))
      bare.erase(0, bare.find('.') + 1);
    if (!file.tensors.emplace(bare, std::move(tensor)).second)
      throw Error("{}: has {} both with and without a wrapper's prefix", file.source, bare);
  }
  return file;
}

InitReport initialize_from(Trainer& trainer, const TensorFile& file) {
  return initialize_from(trainer.model(), file, &trainer.clustering());
}

InitReport initialize_from(const Model& model, const TensorFile& file,
                           const ClusterRegularizer* clustering) {
  InitReport report;
  std::set<std::string> handled;
  const std::string last =
      model.network().layers().empty() ? "" : model.network().layers().back().name;
  bool last_replaced = false;
  for (const StoredParameter& p : parameters_of(model)) {
    if (!file.tensors.contains(p.name)) {
      report.skipped.push_back(p.name + " (not in the file)");
      continue;
    }
    handled.insert(p.name);
    const Sizes& stored = file.tensors.at(p.name).shape;
    const bool only_outputs_differ =
        stored.size() == p.stored_shape.size() && stored[0] != p.stored_shape[0] &&
        std::equal(stored.begin() + 1, stored.end(), p.stored_shape.begin() + 1);
    if (p.name.starts_with(last + ".") && only_outputs_differ &&
        (last_replaced || stored.size() > 1)) {
      last_replaced = true;
      report.skipped.push_back(fmt::format("{} (replaced: {} outputs in the file, {} here)", p.name,
                                           stored[0], p.stored_shape[0]));
    } else {
      p.load(file, "", model.values());
      report.loaded.push_back(p.name);
    }
  }
  for (int i = 0; i < model.network().layer_count(); ++i) {
    const std::string name = model.network().layers()[i].name + ".centers";
    Clusters* const clusters = clustering ? clustering->clusters(i) : nullptr;
    if (!clusters || !file.tensors.contains(name)) continue;
    handled.insert(name);
    if (const Sizes shape{clusters->k(), clusters->dim()}; file.tensors.at(name).shape == shape) {
      clusters->set_centers(file.floats(name, shape));
      report.loaded.push_back(name);
    } else {
      report.skipped.push_back(fmt::format("{} (shape {} in the file, {} here)", name,
                                           file.tensors.at(name).shape, shape));
    }
  }
  for (const auto& [name, tensor] : file.tensors) {
    if (!handled.contains(name) && !name.starts_with("state.") &&
        !name.ends_with(".num_batches_tracked") && name != "input.mean" && name != "input.scale")
      report.skipped.push_back(name + " (not used here)");
  }
  if (report.loaded.empty())
    throw Error("{}: has none of {}'s tensors, such as {}", file.source, model.network().name(),
                parameters_of(model)[0].name);
  return report;
}

void store_preprocessing(const Preprocessing& preprocessing, const Shape& image, TensorFile& file) {
  const auto& [mean, scale, bgr] = preprocessing;
  file.tensors["input.mean"] =
      std::ssize(mean) == image.size()
          ? StoredTensor::of(channels_first(mean, image), {image.c, image.h, image.w})
          : StoredTensor::of(mean, {std::ssize(mean)});
  file.tensors["input.scale"] = StoredTensor::of(scale, {std::ssize(scale)});
  file.metadata["channel_order"] = bgr ? "bgr" : "rgb";
}

Preprocessing load_preprocessing(const TensorFile& file, const Shape& image) {
  const auto read = [&](const std::string& name) {
    const Sizes stored = file.tensors.contains(name) ? file.tensors.at(name).shape : Sizes{};
    if (stored.size() == 3)
      return channels_last(file.floats(name, {image.c, image.h, image.w}), image);
    return file.floats(name, stored == Sizes{1} ? stored : Sizes{image.c});
  };
  return {read("input.mean"), read("input.scale"), file.text("channel_order") == "bgr"};
}

}  // namespace parsimony
