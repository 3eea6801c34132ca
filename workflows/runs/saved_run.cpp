#include "workflows/runs/saved_run.h"

#include "engine/files/hash.h"
#include "engine/training/checkpoint.h"
#include "engine/training/through_centers.h"
#include "workflows/runs/data_identity.h"
#include "workflows/runs/weights_file.h"

namespace parsimony {

std::unique_ptr<Model> load_model(Device& device, const Settings& settings, const RunRecord& record,
                                  const TensorFile& checkpoint) {
  Network network = make_network(settings, record.image, static_cast<int>(record.classes.size()));
  if (settings.model.through_centers) {
    // An unfinished run has none yet.
    const auto concepts =
        checkpoint.tensors.find(network.layers()[mean_head_of(network).layer].name + ".concepts");
    if (concepts != checkpoint.tensors.end())
      classify_through_centers(network, static_cast<int>(concepts->second.shape.at(0)));
  }
  auto model = std::make_unique<Model>(device, std::move(network));
  freeze(*model, settings);
  load_for_inference(*model, checkpoint);
  return model;
}

SavedRun::Files SavedRun::read(const RunFolder& folder, bool best, PrecisionChoice precision) {
  Settings settings = folder.settings();
  if (precision != PrecisionChoice::automatic) settings.device.precision = precision;
  if (!exists(folder.checkpoint()))
    throw Error("{} has no checkpoint.safetensors yet", folder.path.string());
  if (best && settings.model.through_centers)
    throw UsageError(
        "--best: this run gets its concepts after its last step, so its best checkpoint is a plain "
        "classifier; leave the flag out");
  if (best && !exists(folder.best()))
    throw Error("{} has no best.safetensors: that takes validation images and --evaluate-every",
                folder.path.string());
  TensorFile checkpoint = read_weights(best ? folder.best() : folder.checkpoint());
  RunRecord record = RunRecord::load(checkpoint);
  return {std::move(settings), std::move(checkpoint), std::move(record), best};
}

SavedRun::SavedRun(RunFolder folder, Device& device, Files files)
    : TrainedModel(load_model(device, files.settings, files.record, files.checkpoint),
                   files.record.preprocessing, files.settings.optimizer.batch),
      folder_(std::move(folder)),
      settings_(std::move(files.settings)),
      record_(std::move(files.record)),
      modes_(cluster_options(settings_, network()).layer_modes),
      steps_done_(files.checkpoint.tensor("state.steps", {2}).integers()[0]),
      is_best_(files.is_best),
      calibration_(Calibration::load(folder_.class_centers(is_best_), identity())),
      centers_(std::move(files.checkpoint)) {
  if (calibration_) calibrate(calibration_->logit_scale);
  if (through_centers()) {
    const int layer = mean_head_of(network()).layer;
    const std::string& name = network().layers()[layer].name;
    centers_.tensors[name + ".centers"] = centers_.tensors.at(name + ".concepts");
    modes_[layer] = ClusterMode::spatial;
  }
  std::erase_if(centers_.tensors,
                [](const auto& entry) { return !entry.first.ends_with(".centers"); });
}

std::string SavedRun::identity() const {
  std::string text = std::to_string(steps_done_);
  for (const int i : network().nodes()[network().layers().back().node].parameters)
    text += fmt::format(" {:016x}", stable_hash(model().parameters()[i].download()));
  return text;
}

void SavedRun::store(const Calibration& fitted) const {
  fitted.save(folder_.class_centers(is_best_), identity());
}

int SavedRun::layer(const std::string& name) const {
  return name.empty() ? network().feature_layer() : layer_called(network(), name, "--layer");
}

std::optional<LayerClusters> SavedRun::learned_clusters(int layer) const {
  const Layer& of = network().layers()[layer];
  const std::string name = of.name + ".centers";
  if (!centers_.tensors.contains(name)) return std::nullopt;
  const ClusterMode mode = of.dense ? ClusterMode::sample : usual_mode(layer);
  const Rows rows = rows_of(of.output, mode);
  const auto k = static_cast<int>(centers_.tensors.at(name).shape.at(0));
  return LayerClusters{
      layer, mode, rows, k, {device(), centers_.tensor(name, {k, rows.dim}).floats()}};
}

Data SavedRun::read_data(const Moved& moved, bool only_warn) const {
  RunRecord record = record_;
  return read_data(moved, only_warn, record);
}

Data SavedRun::selected_data(const Moved& moved, bool for_scores, bool only_warn) const {
  RunRecord record = record_;
  Data data = select_data(read_data(moved, only_warn, record), only_labelled(settings_), device());
  if (for_scores) leave_out_learnt(data, record.learnt.all());
  return data;
}

Learning SavedRun::learning(const Moved& moved) const {
  if (record_.migration.is_unrecorded)
    return learning_of(folder_.checkpoint(), device(), {moved.data, moved.labels});
  Learning learnt = record_.learnt;
  learnt.load_sketches(folder_.learnt());
  return learnt;
}

Data SavedRun::read_data(const Moved& moved, bool only_warn, RunRecord& record) const {
  Settings source = settings_;
  const auto check = [](const std::string& path, const char* what, const char* flag) {
    if (!path.empty() && !std::filesystem::exists(path))
      throw Error("the run's {} is no longer at {}; say where it is with {}", what, path, flag);
  };
  moved.data.empty() ? check(source.data.folder, "data", "--data")
                     : void(source.data.folder = moved.data);
  if (!moved.labels.empty()) source.data.labels = moved.labels;
  for (const std::string& table : moved.labels.empty() ? source.data.labels : Tables())
    check(table, "table", "--labels");
  if (!moved.encoding.empty()) source.data.encoding = moved.encoding;
  Data data = read_and_migrate(record, folder_, source, device());
  const std::string change = change_in_set(record, data);
  if (change.empty()) return data;
  if (!only_warn || data.image() != record_.image) {
    throw Error(
        "{} is other data than the run's: {}. Restore it, or give the run's data with --data",
        source.data.folder, change);
  }
  note("warning: {} is other data than the run's: {}", source.data.folder, change);
  return data;
}

ReadOptions SavedRun::read_options(int threads) const {
  Settings reading = settings_;
  reading.device.threads = threads;
  if (reading.data.bit_depth == 0) reading.data.bit_depth = record_.bit_depth();
  return parsimony::read_options(reading, device());
}

}  // namespace parsimony
