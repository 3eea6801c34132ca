#include "workflows/explaining/training_data.h"

namespace parsimony {

// A run stores its guesses by position, so they fit only the very same images in the same order.
// Those that have joined the folder since are passed over.
static bool restore_guesses(const RunRecord& record, Data& data) {
  const std::vector<std::uint64_t>& learnt = record.learnt.unlabelled.keys;
  std::vector<int> old;
  for (int i = 0; i < data.unlabeled.count(); ++i) {
    if (learnt.empty() || std::ranges::binary_search(learnt, data.unlabeled.keys.at(i)))
      old.push_back(i);
  }
  if (old.size() != record.guesses.labels.size()) return false;
  Images all = std::exchange(data.unlabeled, data.unlabeled.select(old));
  // An earlier release's checksum is of its own decoding.
  const bool fits = record.migration.is_unrecorded ||
                    record.identity.value("selection", Json()) == selection_checksum(data);
  for (std::size_t i = 0; fits && i < old.size(); ++i)
    all.labels[old[i]] = record.guesses.labels[i];
  data.unlabeled = std::move(all);
  return fits;
}

Data training_data(const SavedRun& run, const SavedRun::Moved& moved) {
  if (run.record().guesses.labels.empty()) {
    Data data = run.selected_data(moved, false);
    data.unlabeled = data.train.select({});
    return data;
  }
  Settings settings = run.settings();
  if (!moved.data.empty()) settings.data.folder = moved.data;
  if (!std::filesystem::is_directory(settings.data.unlabeled)) settings.data.unlabeled.clear();
  settings.data.skip_bad_images = true;
  Data data = select_data(run.read_data(moved), settings, run.device());
  if (!restore_guesses(run.record(), data))
    note(
        "warning: some of the images whose classes the run guessed have gone, changed or been "
        "renamed, so only the {} with given labels are searched",
        data.train.count());
  return data;
}

}  // namespace parsimony
