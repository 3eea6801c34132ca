// A run folder's model, loaded for inference.
#pragma once

#include "apps/runs/run_folder.h"
#include "apps/runs/run_record.h"
#include "apps/runs/setup.h"
#include "engine/training/evaluate.h"

namespace parsimony {

class SavedRun {
 public:
  // With `best`, the checkpoint that did best on validation images, instead of the last.
  SavedRun(RunFolder folder, Device& device, bool best = false);

  const RunFolder& folder() const { return folder_; }
  const Settings& settings() const { return settings_; }
  const RunRecord& record() const { return record_; }
  const Model& model() const { return *model_; }
  const Network& network() const { return model_->network(); }
  Device& device() const { return model_->device(); }
  Index steps_done() const { return steps_done_; }

  // The feature layer for an empty name. An unknown one is a UsageError that lists the layers.
  int layer(const std::string& name) const;
  // Whether the last layer sees only centres. An unfinished run's does not yet.
  bool through_centers() const { return through_centers_; }
  ClusterMode mode_of(int layer) const { return modes_[layer]; }
  // Empty for a layer that was not clustered.
  std::vector<float> learned_centers(int layer) const;

  // The whole data set, from where the run found it or where it has moved. Other data than the
  // run's is refused or, with `only_warn`, described; its labels are then its own.
  struct Moved {
    std::string data, labels;
  };
  Data read_data(const Moved& moved, bool only_warn = false) const;
  // With the features that training has left in the cache.
  ImageSet on_device(const Images& images) const;
  // How the run turns files into its input.
  ReadOptions read_options(const Settings& device_settings) const;
  // A batch whose largest tensor is modest, and that is no larger than `count` images need.
  Inference inference(int count) const;
  // Calls consume(values) for consecutive images' rows of a layer, in H, W, C order.
  void for_each_feature_batch(const Images& images, int layer, bool relu,
                              const std::function<void(std::span<const float>)>& consume) const;

 private:
  RunFolder folder_;
  Settings settings_;
  RunRecord record_;
  std::vector<ClusterMode> modes_;
  TensorFile centers_;
  std::unique_ptr<Model> model_;
  Index steps_done_;
  bool through_centers_ = false;
};

}  // namespace parsimony
