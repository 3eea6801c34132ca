#include "apps/common/data_identity.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <cstring>

namespace parsimony {
namespace {

std::uint32_t checksum_of(const Images& images, std::uint32_t start = 0) {
  for (int i = 0; i < images.count(); ++i) {
    const std::array words{images.checksum(i), static_cast<std::uint32_t>(images.labels[i])};
    start = crc32_z(start, reinterpret_cast<const Bytef*>(words.data()), sizeof words);
  }
  return start;
}

// Classes are matched by name.
std::vector<std::string> changes_in_classes(const RunRecord& record, const Data& data) {
  std::vector<std::string> changes;
  const auto size = [](const Json& identity, std::ptrdiff_t label) {
    return identity.at("class_sizes").at(label);
  };
  for (int label = 0; label < std::ssize(data.classes); ++label) {
    const std::string& name = data.classes[label];
    const auto before = std::ranges::find(record.classes, name) - record.classes.begin();
    if (before == std::ssize(record.classes)) {
      changes.push_back(fmt::format("class '{}' is new", name));
    } else if (!record.identity.is_null() &&
               size(record.identity, before) != size(data.identity, label)) {
      changes.push_back(fmt::format("class '{}' has {} images, and had {}", name,
                                    size(data.identity, label).dump(),
                                    size(record.identity, before).dump()));
    }
  }
  for (const std::string& name : record.classes) {
    if (std::ranges::count(data.classes, name) == 0)
      changes.push_back(fmt::format("class '{}' is gone", name));
  }
  if (constexpr std::size_t most = 8; changes.size() > most) {
    changes[most - 1] = fmt::format("{} more changes of classes", changes.size() - most + 1);
    changes.resize(most);
  }
  return changes;
}

std::vector<std::string> changes_in_splits(const RunRecord& record, const RunFolder& folder,
                                           const Data& data) {
  std::vector<std::string> changes;
  const auto compare_counts = [&](const std::string& split, int now, int before) {
    if (now != before)
      changes.push_back(
          fmt::format("there are {} {} images, and there were {}", now, split, before));
    return now == before;
  };
  if (record.identity.is_null()) {
    // Only the summary knows of a version 1 run's test images, and --seen-classes changes their
    // count.
    if (exists(folder.summary()) && record.seen_classes.size() >= record.classes.size())
      compare_counts("test", data.test.count(), read_json(folder.summary()).value("test_count", 0));
    return changes;
  }
  for (const std::string split : {"training", "validation", "test"}) {
    const Json &now = data.identity.at(split), &before = record.identity.at(split);
    if (compare_counts(split, now.at("count"), before.at("count")) && now != before)
      changes.push_back(fmt::format("the {} images or their labels differ", split));
  }
  return changes;
}

}  // namespace

Json identity_of(const Data& as_read) {
  Json identity;
  std::vector<int> sizes(as_read.classes.size());
  for (const auto& [split, images] :
       {std::pair{"training", &as_read.train}, std::pair{"validation", &as_read.validation},
        std::pair{"test", &as_read.test}}) {
    identity[split] = {{"count", images->count()}, {"checksum", checksum_of(*images)}};
    for (const int label : images->labels) ++sizes.at(label);
  }
  identity["class_sizes"] = sizes;
  return identity;
}

std::uint32_t selection_checksum(const Data& selected) {
  return checksum_of(selected.unlabeled, checksum_of(selected.train));
}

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

std::string change_in_set(const RunRecord& record, const RunFolder& folder, Data& data) {
  if (data.image() != record.image)
    return fmt::format("its images are {}, and were {}", to_string(data.image()),
                       to_string(record.image));
  std::vector<std::string> changes = changes_in_classes(record, data);
  const std::vector<std::string> of_splits = changes_in_splits(record, folder, data);
  if (of_splits.empty() && data.classes.size() == record.classes.size()) {
    // Version 1 stored names that were not UTF-8 with replacement characters.
    if (!changes.empty() && to_text(record.classes).find("\uFFFD") == std::string::npos) {
      note("note: the classes' names have changed ({}); the run's are used",
           fmt::join(changes, "; "));
      data.classes = record.classes;
    }
    return "";
  }
  changes.insert(changes.end(), of_splits.begin(), of_splits.end());
  return fmt::format("{}", fmt::join(changes, "; "));
}

std::string change_in_selection(const RunRecord& record, const Data& selected) {
  const bool same = record.identity.is_null()
                        ? record.fingerprint == fingerprint_of(selected)
                        : record.identity.at("selection") == selection_checksum(selected);
  return same ? "" : "the training images or their labels differ";
}

}  // namespace parsimony
