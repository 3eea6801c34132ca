#include "datasets/cub.h"

#include <algorithm>
#include <climits>
#include <map>

#include "datasets/embedded.h"
#include "datasets/files/csv.h"
#include "datasets/files/input.h"
#include "datasets/files/text_table.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

fs::path cub_root(const fs::path& folder) {
  if (!fs::is_directory(folder)) fail("{}: no such folder", folder.string());
  return !holds_cub(folder) && holds_cub(folder / "CUB_200_2011") ? folder / "CUB_200_2011"
                                                                  : folder;
}

// Calls read(position, line) for a table that has one line per image, in any order.
template <class Read>
void for_each_image_line(std::string_view text, const std::map<int, int>& position_of,
                         const Read& read) {
  std::vector<bool> seen(position_of.size());
  for (TableLine& line : table_lines(text)) {
    const int id = line.integer(0, INT_MAX, "image number");
    const auto found = position_of.find(id);
    if (found == position_of.end())
      fail("line {}: image {} is not in images.txt", line.number(), id);
    if (seen[found->second]) fail("line {}: image {} is listed twice", line.number(), id);
    seen[found->second] = true;
    read(found->second, line);
    line.expect_end();
  }
  for (const auto& [id, position] : position_of) {
    if (!seen[position]) fail("has no line for image {}", id);
  }
}

}  // namespace

bool holds_cub(const fs::path& folder) {
  return fs::exists(folder / "image_class_labels.txt") ||
         (fs::exists(folder / "images.txt") && fs::exists(folder / "images"));
}

CubIndex parse_cub_index(const fs::path& folder,
                         const std::function<std::string(const char*)>& text_of) {
  const auto table = [&](const char* name, const auto& parse) {
    naming(folder / name, [&] { parse(text_of(name)); });
  };
  CubIndex index;
  table("classes.txt", [&](std::string_view text) {
    std::vector<TableLine> lines = table_lines(text);
    if (lines.empty() || lines.size() > max_classes)
      fail("lists {} classes; it should be 1 to {}", lines.size(), max_classes);
    index.classes.resize(lines.size());
    for (TableLine& line : lines) {
      std::string& name =
          index.classes[line.integer(1, static_cast<int>(lines.size()), "class") - 1];
      if (!name.empty()) fail("line {}: this class is listed twice", line.number());
      name = line.name();
    }
  });
  std::map<int, int> position_of;
  table("images.txt", [&](std::string_view text) {
    for (TableLine& line : table_lines(text)) {
      const int id = line.integer(0, INT_MAX, "image number");
      if (!position_of.emplace(id, index.images.size()).second)
        fail("line {}: image {} is listed twice", line.number(), id);
      index.images.push_back({folder / "images" / line.name()});
    }
  });
  index.is_training.resize(index.images.size());
  const auto per_image = [&](const char* name, const auto& read) {
    table(name, [&](std::string_view text) { for_each_image_line(text, position_of, read); });
  };
  per_image("image_class_labels.txt", [&](int i, TableLine& line) {
    index.images[i].label = line.integer(1, static_cast<int>(index.classes.size()), "label") - 1;
  });
  per_image("train_test_split.txt", [&](int i, TableLine& line) {
    index.is_training[i] = line.integer(0, 1, "split") == 1;
  });
  per_image("bounding_boxes.txt", [&](int i, TableLine& line) {
    index.images[i].box = Box{line.real(), line.real(), line.real(), line.real()};
  });
  return index;
}

CubIndex read_cub_index(const fs::path& folder, const std::string& encoding) {
  const fs::path root = cub_root(folder);
  return parse_cub_index(root,
                         [&](const char* name) { return read_table_text(root / name, encoding); });
}

ClassAttributes parse_cub_attributes(std::string_view text, int classes) {
  std::vector<TableLine> lines = table_lines(text);
  if (std::ssize(lines) != classes) fail("has {} lines for {} classes", lines.size(), classes);
  ClassAttributes attributes;
  for (TableLine& line : lines) {
    int width = 0;
    for (; !line.done(); ++width) {
      const double value = line.real();
      if (std::abs(value) > 1e18) fail("line {}: {} is too large", line.number(), value);
      attributes.values.push_back(static_cast<float>(value));
    }
    if (attributes.width > 0 && width != attributes.width)
      fail("line {} has {} values, and earlier lines have {}", line.number(), width,
           attributes.width);
    attributes.width = width;
  }
  return attributes;
}

ClassAttributes read_cub_attributes(const fs::path& folder, int classes) {
  return parse_file(cub_root(folder) / "attributes" / "class_attribute_labels_continuous.txt",
                    max_table_bytes, [&](std::string_view bytes) {
                      const std::string text = decode_text(bytes);
                      // With commas as separators, "12,5" would quietly become two attributes.
                      if (text.find('.') == std::string_view::npos &&
                          text.find(',') != std::string_view::npos &&
                          text.find_first_of("; \t") != std::string_view::npos &&
                          text.find(", ") == std::string_view::npos) {
                        fail("seems to have decimal commas; save it with decimal points");
                      }
                      return parse_cub_attributes(text, classes);
                    });
}

Dataset read_cub(const fs::path& folder, const ReadOptions& options) {
  const CubIndex index = read_cub_index(folder, options.encoding);
  std::vector<ImageFile> train, test;
  for (std::size_t i = 0; i < index.images.size(); ++i)
    (index.is_training[i] ? train : test).push_back(index.images[i]);
  Dataset data{"CUB-200-2011", index.classes};
  decode_dataset(train, test, options, data);
  return data;
}

ClassSplit parse_class_split(std::string_view text, int classes) {
  ClassSplit split;
  const std::map<std::string_view, std::vector<int>*> parts = {
      {"train", &split.train}, {"val", &split.validation}, {"test", &split.test}};
  std::vector<bool> used(classes);
  for (TableLine& line : table_lines(text)) {
    const std::string_view name = line.word();
    if (!parts.contains(name))
      fail("line {} starts with '{:.40}', not train, val or test", line.number(), name);
    while (!line.done()) {
      const int label = line.integer(1, classes, "class") - 1;
      if (used[label]) fail("line {}: class {} is listed twice", line.number(), label + 1);
      used[label] = true;
      parts.at(name)->push_back(label);
    }
  }
  for (const auto& [name, labels] : parts) {
    if (labels->empty()) fail("lists no {} classes", name);
    std::ranges::sort(*labels);
  }
  return split;
}

ClassSplit read_class_split(const fs::path& file, int classes) {
  if (!file.empty())
    return parse_file(file, max_table_bytes, [&](std::string_view bytes) {
      return parse_class_split(decode_text(bytes), classes);
    });
  if (classes != 200)
    fail("the paper's class split is for all 200 classes, and this set has {}; give --split FILE",
         classes);
  return parse_class_split(embedded_data_files().at("cub-zero-shot-split.txt"), classes);
}

}  // namespace parsimony
