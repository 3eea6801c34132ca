// A run of parsimony-defects: a frozen network, and the centres of its good images' patches.
#pragma once

#include "models/fitted/patch_centers.h"
#include "workflows/grouping/backbone.h"
#include "workflows/runs/calibration.h"
#include "workflows/runs/run_folder.h"

namespace parsimony {

class DefectRun {
 public:
  // With its network, and nothing fitted yet.
  static DefectRun start(BackboneOptions backbone, const std::string& layer,
                         std::span<const ImageFile> files, Device& device,
                         const DeviceSettings& on);
  static DefectRun load(const RunFolder& folder, Device& device, DeviceSettings on);
  void save(const RunFolder& folder) const;

  std::filesystem::path data;
  double rate = usual_flag_rate;
  Images good;                  // their files, keys and sizes, and no pixels
  std::vector<float> held_out;  // each one's score, by centres that were fitted without it
  Points centers{1};
  std::vector<std::int64_t>
      examples;  // each centre's nearest patch, numbered through all the images

  Device& device() const { return backbone_.device(); }
  const Layer& layer() const { return backbone_.network().layers()[layer_]; }
  int positions() const { return layer().output.h * layer().output.w; }
  std::string relative_path(int image) const {
    return good.files[image].path.lexically_relative(data);
  }
  // It says so if there were too few good images for the rate.
  float threshold(std::optional<double> other_rate = std::nullopt) const;
  // Without a file that is missing, or has changed.
  Images decoded(std::span<const ImageFile> files) const;

  // Both go through the files in order, and return a line about each that cannot be read.
  using VisitPatches = std::function<void(const Images& batch, int image, const Points& patches)>;
  std::vector<std::string> for_patches(std::span<const ImageFile> files,
                                       const VisitPatches& visit) const;
  using Visit = std::function<void(const Images& batch, int image, const PatchMatches&)>;
  std::vector<std::string> match(std::span<const ImageFile> files, const Visit& visit) const;

 private:
  DefectRun(Settings settings, Device& device, const std::string& layer);

  Settings settings_;
  TrainedModel backbone_;
  int layer_;
};

}  // namespace parsimony
