#include "workflows/training/init_file.h"

#include <fmt/ranges.h>

#include "datasets/files/input.h"
#include "engine/training/checkpoint.h"
#include "workflows/runs/weights_file.h"
#include "workflows/settings/layer_settings.h"
#include "workflows/training/other_names.h"
#include "workflows/training/weight_names.h"

namespace parsimony {

InitFile::InitFile(const Settings& settings, const Network& network)
    : file_(read_weights(settings.model.init)), digest_(digest_of(file_)) {
  file_ = without_wrapper_names(std::move(file_));
  if (const std::string library = take_other_names(file_, network); !library.empty())
    used_.push_back("under the names of " + library);
  if (const std::string prefix = drop_common_prefix(file_, network); !prefix.empty())
    used_.push_back(fmt::format("from under '{}'", prefix));
  drop_foreign_head(file_, network, skipped_);
  warning_ = check_architecture(file_, network, settings.model.pretrained);
  const std::vector<bool> frozen = frozen_parameters(network, settings.model);
  for (std::size_t i = 0; i < frozen.size(); ++i) {
    const std::string& name = network.parameters()[i].name;
    if (frozen[i] && !file_.tensors.contains(name) &&
        !name.starts_with(network.layers().back().name + "."))
      throw Error("{}: lacks {}, which would be frozen at random values; --freeze '' trains it",
                  file_.source, name);
  }
}

Preprocessing InitFile::preprocessing(Preprocessing usual, const Network& network) {
  const Shape& image = network.image();
  const auto take = [&](const std::string& name, std::vector<float>& to) {
    if (!file_.tensors.contains(name)) return;
    const StoredTensor& tensor = file_.tensors.at(name);
    const std::vector<float> values = tensor.floats();
    if (network.task() == Task::reconstruct) {
      skipped_.push_back(name + " (an autoencoder's input is always pixels / 255)");
    } else if (values.size() != 1 && std::ssize(values) != image.c) {
      skipped_.push_back(name +
                         (tensor.shape.size() > 1
                              ? " (an image belongs to its data set; this data's own is used)"
                              : " (not one value, or one per channel)"));
    } else if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      throw Error("{}: {} holds values that are not finite", file_.source, name);
    } else {
      to = values;
      used_.push_back(name);
    }
  };
  if (const auto order = file_.metadata.find("channel_order");
      order != file_.metadata.end() && network.task() == Task::classify) {
    const bool bgr = order->second == "bgr";
    if (!bgr && order->second != "rgb")
      throw Error("{}: its channel_order is neither rgb nor bgr", file_.source);
    for (std::vector<float>* values : {&usual.mean, &usual.scale}) {
      for (auto pixel = values->begin(); bgr != usual.bgr && values->end() - pixel >= image.c;
           pixel += image.c)
        std::reverse(pixel, pixel + image.c);
    }
    usual.bgr = bgr;
    used_.push_back("channel_order " + order->second);
  }
  take("input.mean", usual.mean);
  take("input.scale", usual.scale);
  return usual;
}

void InitFile::match_outputs(const Network& network, const std::vector<std::string>& classes) {
  if (network.task() != Task::classify || !file_.metadata.contains("classes")) return;
  const Json names = Json::parse(file_.text("classes"), nullptr, false);
  if (!names.is_array() || names.size() != classes.size() ||
      !std::all_of(names.begin(), names.end(), std::mem_fn(&Json::is_string)))
    return;  // another size is replaced anyway
  std::vector<std::size_t> rows;
  rows.reserve(classes.size());
  const auto stored = names.get<std::vector<std::string>>();
  for (const std::string& name : classes) rows.push_back(find_name(stored, name));
  const bool all_known = std::ranges::max(rows) < names.size();
  for (const char* part : {".weight", ".bias"}) {
    const std::string name = network.layers().back().name + part;
    if (!file_.tensors.contains(name)) continue;
    if (!all_known) {
      file_.tensors.erase(name);
      skipped_.push_back(name + " (replaced: the file's outputs are for other classes)");
      continue;
    }
    SharedBytes& bytes = file_.tensors.at(name).bytes;
    const std::size_t row_bytes = bytes.size() / rows.size();
    std::string in_order(bytes);
    for (std::size_t i = 0; i < rows.size(); ++i)
      in_order.replace(i * row_bytes, row_bytes, bytes.substr(rows[i] * row_bytes, row_bytes));
    bytes = in_order;
  }
}

InitReport InitFile::load(Trainer& trainer, const std::vector<std::string>& classes) {
  match_outputs(trainer.model().network(), classes);
  InitReport whole = initialize_from(trainer, file_), report = whole;

  if (constexpr std::size_t most = 24; report.loaded.size() > most) {
    report.loaded = {fmt::format("{} tensors, from {} to {}", report.loaded.size(),
                                 report.loaded.front(), report.loaded.back())};
  }
  report.loaded.insert(report.loaded.end(), used_.begin(), used_.end());
  note("loaded: {}", fmt::join(report.loaded, ", "));
  const auto name_of = [](const std::string& entry) { return entry.substr(0, entry.find(" (")); };
  for (const std::string& entry : report.skipped) {
    if (std::ranges::count(skipped_, name_of(entry), name_of) == 0) note("skipped: {}", entry);
  }
  for (const std::string& entry : skipped_) note("skipped: {}", entry);
  if (!warning_.empty()) note("warning: {}", warning_);
  return whole;
}

}  // namespace parsimony
