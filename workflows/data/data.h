// The images that a run's settings select.
#pragma once

#include <mutex>

#include "datasets/families.h"
#include "datasets/folder_layout.h"
#include "datasets/subsets.h"
#include "models/features/features.h"
#include "workflows/data/division.h"
#include "workflows/settings/flags.h"

namespace parsimony {

// What earlier training has settled about a run's data.
struct Precedent {
  Listing listing = {};
  int bit_depth = 0;                                // in place of deciding it
  KnownImages inherited = {};                       // by --init, so no draw holds them out
  std::optional<Division> division = std::nullopt;  // in place of drawing
  bool draws_by_family = true;
};

struct Data {
  std::string format;
  std::vector<std::string> classes;
  Images train, test, validation = {}, unlabeled = {};

  std::vector<std::string> notes = {};
  // Each split's count and checksum, and each class's size, before any selection.
  Json identity = {};
  bool has_splits = true;  // or else its test images were drawn
  Listing listing = {};
  Division division = {};
  bool is_divided = false;  // the division was stored, so nothing is drawn
  // The files whose labels are guesses from names. They train, but no score counts them.
  std::set<std::filesystem::path> guessed = {};

  // These three are set by leave_out_learnt. A published test set keeps its copies.
  int test_left_out = 0, validation_left_out = 0;
  Images test_copies = {};

  Shape image() const { return {1, train.height, train.width, train.channels}; }
  bool is_of_folders() const { return format == "class folders" || format == "table of labels"; }
  // The format, or "MNIST" for those very labels, since many sets share its files' names.
  std::string name() const;
  Images train_without_guesses() const;
  // Leaves only those in `train`, for a score. Throws if there are none.
  void drop_guesses();
};

// Leaves room on the device, and on the host, for the model beside the images.
ReadOptions read_options(const Settings& settings, const Device& device);

// Lets several runs read each set only once. Threads may share it.
class DataCache {
 public:
  Dataset read(const Settings& settings, const Device& device, const Precedent& precedent);

 private:
  std::mutex mutex_;
  std::map<std::string, Dataset> sets_;
};

// The whole data set, with its test images drawn if it has none.
Data read_data(const Settings& settings, const Device& device, const Precedent& precedent = {},
               DataCache* cache = nullptr);

// Applies --seen-classes, --validation, --labeled, --unlabeled and --spread.
Data select_data(Data data, const Settings& settings, const Device& device);
// For select_data, when the images without labels are not wanted.
Settings only_labelled(Settings settings);

// Takes out of the validation and test images whatever is related to an image that the run trains
// on, or to one that is `learnt` already.
void leave_out_learnt(Data& selected, KnownImages learnt);

// Of the images that training draws from.
std::uint32_t selection_checksum(const Data& selected);
std::string fingerprint_of(const Data& selected);

}  // namespace parsimony
