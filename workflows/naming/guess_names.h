// Guesses the classes of a folder's images from their names, by asking SigLIP about some of them.
#pragma once

#include "workflows/grouping/grouping.h"
#include "workflows/naming/class_names.h"
#include "workflows/naming/siglip_model.h"

namespace parsimony {

class NameGuesser {
 public:
  // It reads the names at once, so that a fault in them or in the weights is found early.
  NameGuesser(std::vector<ClassName> names, const std::string& weights, Device& device,
              const DeviceSettings& settings);

  // Adds the names to the classes, and sets the guesses.
  void guess(std::uint64_t seed, Grouping& found);

 private:
  void name_labelled_classes(const std::vector<std::string>& classes);
  Points logits_of(const std::vector<int>& images, const Labels& class_of_name,
                   const Grouping& found);

  std::vector<ClassName> names_;
  Device& device_;
  SiglipModel model_;
  Points words_{1};
  int asked_ = 0;
};

double most_flops_for_names(Index images);

}  // namespace parsimony
