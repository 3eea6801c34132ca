// Each step's batch, drawn on the device from the step count.
#pragma once

#include "engine/training/image_set.h"
#include "engine/training/state.h"

namespace parsimony {

struct BatchOptions {
  int size = 100;  // over all processes
  std::uint64_t seed = 0;
  bool shuffle = true;
  Augmentation augmentation = {};
  bool balance = false;
  bool from_frozen =
      false;  // take the sets' frozen values, if they have them and nothing is augmented
};

// This process's share.
struct Batch {
  Tensor x;
  const int* labels;  // on the device; -1 for an unlabelled image
  int labeled;        // how many of all the processes' images have labels
};

// If load() meets an unreadable image in one process, this throws in them all, so that they can
// save.
void load_together(Communicator& world, const std::function<void()>& load);

class BatchSource {
 public:
  // With `unlabeled`, half of each batch comes from there.
  BatchSource(const ImageSet& images, const TrainingState& state, const BatchOptions& options,
              const ImageSet* unlabeled = nullptr, Communicator& world = Communicator::solo());

  // Call this before each step, and outside it. It does nothing unless the images are streamed.
  void fetch() const;
  Batch next() const;
  // Whose values a batch has, for its Pass: 0 for the images.
  int node() const { return node_; }
  // The key of this process's dropout masks, for its Pass.
  ops::DropoutKey dropout_key() const;

 private:
  // The slots of this process that one set fills.
  struct Part {
    const ImageSet* images;
    Sampling sampling;
    int first, count;
  };

  const TrainingState& state_;
  std::uint64_t seed_;
  Communicator::Share mine_;
  int labeled_, node_ = 0;
  std::vector<Part> parts_;
  Buffer<int> labels_;
};

}  // namespace parsimony
