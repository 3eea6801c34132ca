// Why an image got its class, for any classifier: the training images that are most like it, and
// the patches that they share with it. docs/explain.md has the method.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

struct TrainingImage {
  int number;  // in ImageSearch::images()
  std::string path;
  int label;
  bool is_guessed;  // by --spread, or from names
};

struct NearestImages {
  struct Class {
    int label;
    double probability;
  };
  struct Match {
    int patch, its_patch;  // of the explained image, and of the training image
    float similarity;
  };
  struct Near {
    TrainingImage image;
    int rank;          // among all the training images, from 1
    float similarity;  // the cosine of the features
    std::vector<Match> matches = {};
  };
  static constexpr int most_images = 6, most_patches = 5;

  std::vector<Class> top = {};                  // the likeliest three
  std::optional<float> novelty = std::nullopt;  // if the run has class centres
  bool is_unknown = false;
  // Those with the image's very pixels, which are not counted among the nearest.
  std::vector<TrainingImage> copies = {};
  // The nearest first. The nearest image of each class of `top` is among them, however far it is.
  std::vector<Near> nearest = {};
  int rows = 0, columns = 0;      // of the grid of patches, if the network has one
  std::vector<int> patches = {};  // those that are matched, the most telling first
};

class ImageSearch {
 public:
  // `data` is from training_data. Features that the cache lacks are computed, and added to it.
  ImageSearch(const SavedRun& run, const Data& data, int threads);

  const SavedRun& run() const { return run_; }
  const Images& images() const { return images_; }
  // The last one that has positions, if any has.
  const Layer* patch_layer() const { return patch_layer_; }

  std::vector<NearestImages> explain(const Images& asked);

 private:
  TrainingImage describe(int number) const;
  void find_nearest(std::span<const float> cosines, std::uint32_t checksum,
                    NearestImages& why) const;
  std::vector<Points> patches_of(const Images& some) const;
  void match_patches(const Images& one_image, NearestImages& why);

  const SavedRun& run_;
  Images images_;
  int given_;                              // the images with given labels come first
  std::set<std::filesystem::path> named_;  // those of them whose labels are guesses from names
  const Layer* patch_layer_ = nullptr;
  Points features_{1};                   // of unit length
  std::map<int, Points> known_patches_;  // of training images, since many are shown again
};

}  // namespace parsimony
