#include "workflows/runs/data_identity.h"

#include <fmt/ranges.h>

namespace parsimony {
namespace {

// Classes are matched by name.
std::vector<std::string> changes_in_classes(const RunRecord& record, const Data& data) {
  std::vector<std::string> changes;
  for (int label = 0; label < std::ssize(data.classes); ++label) {
    const std::string& name = data.classes[label];
    const auto before = std::ranges::find(record.classes, name) - record.classes.begin();
    if (before == std::ssize(record.classes)) {
      changes.push_back(fmt::format("class '{}' is new", name));
    } else if (const int size = data.identity.at("class_sizes").at(label),
               had = record.identity.at("class_sizes").at(before);
               size != had) {
      changes.push_back(fmt::format("class '{}' has {} images, and had {}", name, size, had));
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

std::vector<std::string> changes_in_splits(const RunRecord& record, const Data& data) {
  std::vector<std::string> changes;
  for (const std::string split : {"training", "validation", "test"}) {
    const Json &now = data.identity.at(split), &before = record.identity.at(split);
    if (const int count = now.at("count"), had = before.at("count"); count != had) {
      changes.push_back(
          fmt::format("there are {} {} images, and there were {}", count, split, had));
    } else if (now != before) {
      changes.push_back(fmt::format("the {} images or their labels differ", split));
    }
  }
  return changes;
}

}  // namespace

std::string change_in_set(const RunRecord& record, Data& data) {
  if (data.image() != record.image)
    return fmt::format("its images are {}, and were {}", to_string(data.image()),
                       to_string(record.image));
  std::vector<std::string> changes = changes_in_classes(record, data);
  const std::vector<std::string> of_splits = changes_in_splits(record, data);
  if (of_splits.empty() && data.classes.size() == record.classes.size()) {
    // Stored names with replacement characters are less exact than the files' own.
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

}  // namespace parsimony
