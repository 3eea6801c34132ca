#include "workflows/defects/defect_run.h"

#include "datasets/image_files.h"
#include "models/fitted/held_out.h"
#include "workflows/inspect/any_images.h"
#include "workflows/runs/precision.h"
#include "workflows/runs/weights_file.h"

namespace parsimony {
namespace {

constexpr int usual_side = 336, defects_version = 1;

bool is_of_a_run(const std::string& weights) {
  return !weights.empty() && read_metadata(weights_file(weights)).contains("image_shape");
}

// By default the last usual layer whose grid is fine enough to show where a defect is.
int layer_of_patches(const Network& network, const std::string& name) {
  int chosen = name.empty() ? -1 : layer_called(network, name, "--layer");
  for (int i = 0; name.empty() && i < network.layer_count(); ++i) {
    const Layer& layer = network.layers()[i];
    if (layer.usual && !layer.dense && (chosen < 0 || layer.output.h >= 14)) chosen = i;
  }
  if (chosen < 0 || network.layers()[chosen].dense)
    throw UsageError("{} has no positions; give --layer one that has",
                     chosen < 0 ? network.name() : network.layers()[chosen].name);
  return chosen;
}

}  // namespace

DefectRun::DefectRun(Settings settings, Device& device, const std::string& layer)
    : settings_(std::move(settings)),
      backbone_(load_backbone(settings_, device)),
      layer_(layer_of_patches(backbone_.network(), layer)) {
  const Shape& image = backbone_.network().image();
  good = {.height = image.h,
          .width = image.w,
          .channels = image.c,
          .decoding = read_options(settings_, device).decoding};
}

// A defect may be anywhere, so by default the network sees the whole image.
DefectRun DefectRun::start(BackboneOptions backbone, const std::string& layer,
                           std::span<const ImageFile> files, Device& device,
                           const DeviceSettings& on) {
  if (!is_of_a_run(backbone.init)) backbone.image_size = backbone.image_size.value_or(usual_side);
  backbone.framing = backbone.framing.value_or(Framing::stretch);
  Settings settings = backbone_settings(backbone);
  settings.device = on;
  settings.device.precision = precision_of_features(settings, device);
  check_settings(settings);
  if (settings.data.bit_depth == 0) settings.data.bit_depth = bit_depth_in_use(files, on.threads);
  return {settings, device, layer};
}

void DefectRun::save(const RunFolder& folder) const {
  TensorFile weights = read_weights(settings_.model.init);
  std::erase_if(weights.tensors,
                [](const auto& entry) { return entry.first.starts_with("state."); });
  weights.metadata.erase("frozen_in");
  weights.metadata["for_defects"] = "true";
  write_safetensors(folder.backbone(), weights);

  std::string paths = data.string();
  std::vector<std::int64_t> hashes;
  for (int i = 0; i < good.count(); ++i) {
    paths += '\0' + relative_path(i);
    for (const std::uint64_t word : {good.files[i].hash.high, good.files[i].hash.low, good.keys[i]})
      hashes.push_back(static_cast<std::int64_t>(word));
  }
  TensorFile file{{{"centers", StoredTensor::of(centers.values, {centers.count(), centers.dim})},
                   {"examples", StoredTensor::of(examples)},
                   {"held_out", StoredTensor::of(held_out, {good.count()})},
                   {"hashes", StoredTensor::of(hashes)},
                   {"paths", {"U8", {std::ssize(paths)}, paths}}},
                  {{"defects_version", std::to_string(defects_version)},
                   {"layer", layer().name},
                   {"rate", to_text(rate)}}};
  for (const char* name :
       {"model", "image-size", "fit", "bit-depth", "scaled-decoding", "precision"})
    file.metadata[name] = flag_text(find_flag(name)->get(settings_));
  write_safetensors(folder.defects(), file);
}

DefectRun DefectRun::load(const RunFolder& folder, Device& device, DeviceSettings on) {
  const TensorFile file = read_safetensors(folder.defects());
  if (file.text("defects_version") != std::to_string(defects_version))
    throw Error("{}: was written by a later release", file.source);
  Assignments stored;
  for (const auto& [name, value] : file.metadata) {
    if (find_flag(name)) stored.push_back({name, value, file.source});
  }
  Settings settings = with_assignments(
      backbone_settings({.init = folder.backbone(), .model = file.text("model")}), stored);
  if (on.precision == PrecisionChoice::automatic) on.precision = settings.device.precision;
  settings.device = on;
  DefectRun run(settings, device, file.text("layer"));
  run.rate = Json::parse(file.text("rate"));

  const auto length_of = [&](const char* name) {
    return file.tensors.contains(name) ? file.tensors.at(name).shape.at(0) : 0;
  };
  const Index images = length_of("held_out"), k = length_of("examples");
  run.held_out = file.floats("held_out", {images});
  run.centers = {run.layer().output.c, file.floats("centers", {k, run.layer().output.c})};
  run.examples = file.tensor("examples", {k}).integers();
  const std::vector<std::int64_t> hashes = file.tensor("hashes", {3 * images}).integers();
  std::istringstream paths(std::string(file.tensor("paths", {length_of("paths")}).bytes));
  std::string path;
  std::getline(paths, path, '\0');
  run.data = path;
  for (Index i = 0; i < images && std::getline(paths, path, '\0'); ++i) {
    const auto word = [&](int which) { return static_cast<std::uint64_t>(hashes[3 * i + which]); };
    run.good.files.push_back({.path = run.data / path, .hash = {word(0), word(1)}});
    run.good.keys.push_back(word(2));
    run.good.labels.push_back(0);
  }
  return run;
}

float DefectRun::threshold(std::optional<double> other_rate) const {
  const double wanted = other_rate.value_or(rate);
  check_flag_rate(wanted, "--rate");
  note_least_rate(held_out.size(), wanted);
  return threshold_for(held_out, wanted);
}

Images DefectRun::decoded(std::span<const ImageFile> files) const {
  std::vector<std::string> unreadable;
  return decode_good_images(files, good, {.decoding = good.decoding}, unreadable);
}

std::vector<std::string> DefectRun::for_patches(std::span<const ImageFile> files,
                                                const VisitPatches& visit) const {
  constexpr int batch = 8;
  const ReadOptions options{.threads = settings_.device.threads,
                            .decoding = good.decoding,
                            .warn = [](const std::string& line) { note("{}", line); }};
  return decode_in_turn({good, options, batch, "patches"}, files, [&](const Images& images) {
    // As for cached features, a GPU's batches have one size.
    const Points all = extract_features(
        backbone_.model(), parsimony::on_device(device(), images, backbone_.preprocessing()),
        layer().node, {.batch = device().backend().kind() == "cpu" ? images.count() : batch});
    if (!are_finite(all.values)) throw Error("these weights give features that are not finite");
    for (int i = 0; i < images.count(); ++i)
      visit(images, i, unit_length({layer().output.c, {all[i].begin(), all[i].end()}}));
  });
}

std::vector<std::string> DefectRun::match(std::span<const ImageFile> files,
                                          const Visit& visit) const {
  return for_patches(files, [&](const Images& batch, int image, const Points& patches) {
    visit(batch, image, PatchMatches::of(device(), patches, centers));
  });
}

}  // namespace parsimony
