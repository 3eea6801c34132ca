// Version 1 knew a run's data only by a hash of the selected training images.
#include <cstring>

#include "apps/runs/data_identity.h"

namespace parsimony {

std::string fingerprint_of(const Data& selected) {
  std::uint64_t hash = 0;
  const auto add = [&](const auto& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    for (std::size_t at = 0; at < bytes.size(); at += sizeof hash) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
      hash = Random{hash}.bits(word);
    }
  };
  for (const Images* images : {&selected.train, &selected.unlabeled}) {
    images->streamed() ? add(images->checksums) : add(images->pixels);
    add(images->labels);
  }
  return fmt::format("{:016x}", hash);
}

// The run is taken to have had this data, but for what it recorded.
std::string change_by_fingerprint(const RunRecord& record, const RunFolder& folder, Data& data) {
  RunRecord assumed = record;
  assumed.identity = data.identity;
  for (std::size_t label = 0; label < record.classes.size(); ++label) {
    const auto now = std::ranges::find(data.classes, record.classes[label]) - data.classes.begin();
    assumed.identity["class_sizes"][label] =
        now < std::ssize(data.classes) ? data.identity["class_sizes"][now] : Json(0);
  }
  // Only the summary knows of the test images, and --seen-classes changes their count.
  if (exists(folder.summary()) && record.seen_classes.size() >= record.classes.size())
    assumed.identity["test"]["count"] = read_json(folder.summary()).value("test_count", 0);
  return change_in_set(assumed, folder, data);
}

}  // namespace parsimony
