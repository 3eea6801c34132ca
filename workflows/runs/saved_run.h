// A run folder's model, loaded for inference.
#pragma once

#include "models/fitted/layer_clusters.h"
#include "workflows/runs/calibration.h"
#include "workflows/runs/run_folder.h"
#include "workflows/runs/run_record.h"
#include "workflows/runs/setup.h"

namespace parsimony {

class SavedRun : public TrainedModel {
 public:
  // With `best`, the checkpoint that did best on validation images, instead of the last. A run that
  // was trained in int8 is used so, unless `precision` names another.
  SavedRun(const RunFolder& folder, Device& device, bool best = false,
           PrecisionChoice precision = PrecisionChoice::automatic)
      : SavedRun(folder, device, read(folder, best, precision)) {}

  const RunFolder& folder() const { return folder_; }
  const Settings& settings() const { return settings_; }
  const RunRecord& record() const { return record_; }
  Index steps_done() const { return steps_done_; }
  // There is none for a run that is unfinished, or from before runs had one.
  const std::optional<Calibration>& calibration() const { return calibration_; }
  void store(const Calibration& fitted) const;

  // The feature layer for an empty name. An unknown one is a UsageError that lists the layers.
  int layer(const std::string& name) const;
  ClusterMode mode_of(int layer) const { return modes_[layer]; }
  // That mode, or spatial if the layer had none.
  ClusterMode usual_mode(int layer) const {
    return modes_[layer] == ClusterMode::none ? ClusterMode::spatial : modes_[layer];
  }
  std::optional<LayerClusters> learned_clusters(int layer) const;

  // The whole data set, from where the run found it or where it has moved. Other data than the
  // run's is refused or, with `only_warn`, described; its labels are then its own.
  struct Moved {
    std::string data = {};
    Tables labels = {};
    std::string encoding = {};
  };
  Data read_data(const Moved& moved, bool only_warn = false) const;
  // The same, divided as in training. `for_scores` also leaves out what the run learnt from.
  Data selected_data(const Moved& moved, bool for_scores, bool only_warn = false) const;
  // What the run and its ancestors learnt from.
  Learning learning(const Moved& moved) const;
  // How the run turns files into its input.
  ReadOptions read_options(int threads) const;
  Images like_input() const { return {record_.image.h, record_.image.w, record_.image.c}; }

 private:
  struct Files {
    Settings settings;
    TensorFile checkpoint;
    RunRecord record;
    bool is_best;
  };
  Data read_data(const Moved& moved, bool only_warn, RunRecord& record) const;
  // What tells these weights from those of another step, or of another run in the same folder.
  std::string identity() const;
  static Files read(const RunFolder& folder, bool best, PrecisionChoice precision);
  SavedRun(RunFolder folder, Device& device, Files files);

  RunFolder folder_;
  Settings settings_;
  RunRecord record_;
  std::vector<ClusterMode> modes_;
  Index steps_done_;
  bool is_best_;
  std::optional<Calibration> calibration_;
  TensorFile centers_;
};

// The weights of a run's checkpoint, in the network that its settings describe.
std::unique_ptr<Model> load_model(Device& device, const Settings& settings, const RunRecord& record,
                                  const TensorFile& checkpoint);

}  // namespace parsimony
