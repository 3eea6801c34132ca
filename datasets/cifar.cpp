// CIFAR-10 and CIFAR-100 (Krizhevsky 2009), in the binary version and the Python version.
// Both store an image as three 32 x 32 planes.
#include <algorithm>
#include <optional>

#include "datasets/files/input.h"
#include "datasets/files/pickle.h"
#include "datasets/files/text_table.h"
#include "datasets/formats.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr int side = 32, plane = side * side, image_bytes = 3 * plane;
constexpr std::size_t max_file_bytes = std::size_t{1} << 30;

struct Layout {
  int classes;
  bool pickled;
  std::vector<std::string> train;
  std::string test, names;
};

std::optional<Layout> layout_of(const fs::path& folder) {
  const auto batches = [](const char* extension) {
    std::vector<std::string> names;
    for (int i = 1; i <= 5; ++i) names.push_back(fmt::format("data_batch_{}{}", i, extension));
    return names;
  };
  for (const Layout& layout :
       {Layout{10, false, batches(".bin"), "test_batch.bin", "batches.meta.txt"},
        Layout{100, false, {"train.bin"}, "test.bin", "fine_label_names.txt"},
        Layout{10, true, batches(""), "test_batch", "batches.meta"},
        Layout{100, true, {"train"}, "test", "meta"}}) {
    if (fs::is_regular_file(folder / layout.train[0]) || fs::is_regular_file(folder / layout.test))
      return layout;
  }
  return std::nullopt;
}

void append_image(std::string_view planes, std::int64_t label, int classes, std::size_t record,
                  Images& images) {
  if (label < 0 || label >= classes)
    fail("image {} has label {}, which is out of range for {} classes", record + 1, label, classes);
  images.labels.push_back(static_cast<int>(label));
  images.pixels.resize(images.pixels.size() + image_bytes);
  std::uint8_t* to = &images.pixels[images.pixels.size() - image_bytes];
  for (int pixel = 0; pixel < plane; ++pixel) {
    for (int c = 0; c < 3; ++c) *to++ = planes[c * plane + pixel];
  }
}

Images read_split(const fs::path& folder, const Layout& layout,
                  const std::vector<std::string>& files) {
  Images images{side, side, 3};
  std::size_t bytes = 0;
  for (const std::string& file : files) {
    if (!fs::is_regular_file(folder / file)) fail("{}: is missing", (folder / file).string());
    if (const auto size = fs::file_size(folder / file); size <= max_file_bytes) bytes += size;
  }
  images.pixels.reserve(bytes);
  for (const std::string& file : files) {
    parse_file(folder / file, max_file_bytes, [&](std::string_view contents) {
      (layout.pickled ? parse_cifar_pickle : parse_cifar_binary)(contents, layout.classes, images);
    });
  }
  return images;
}

std::vector<std::string> read_names(const fs::path& path, const Layout& layout) {
  std::vector<std::string> names;
  if (!fs::exists(path)) {
    for (int label = 0; label < layout.classes; ++label) names.push_back(std::to_string(label));
    return names;
  }
  parse_file(path, max_table_bytes, [&](std::string_view contents) {
    if (layout.pickled) {
      const Pickle meta(contents);
      const auto& list =
          meta.root().entry(layout.classes == 10 ? "label_names" : "fine_label_names");
      for (const Pickle::Value* name : list.items) names.emplace_back(name->text.substr(0, 256));
    } else {
      const std::string text = decode_text(contents);
      for (TableLine& line : table_lines(text)) names.push_back(line.name());
    }
    if (std::ssize(names) != layout.classes)
      fail("names {} classes, not {}", names.size(), layout.classes);
  });
  return names;
}

}  // namespace

void parse_cifar_binary(std::string_view bytes, int classes, Images& images) {
  refuse_web_page(bytes);
  const std::size_t label_bytes =
      classes == 10 ? 1 : 2;  // CIFAR-100: the coarse label, then the fine
  const std::size_t record = label_bytes + image_bytes;
  if (bytes.empty() || bytes.size() % record != 0)
    fail("is cut off or damaged: {} bytes is not a whole number of {}-byte records", bytes.size(),
         record);
  for (std::size_t at = 0; at < bytes.size(); at += record) {
    append_image(bytes.substr(at + label_bytes),
                 static_cast<unsigned char>(bytes[at + label_bytes - 1]), classes, at / record,
                 images);
  }
}

void parse_cifar_pickle(std::string_view bytes, int classes, Images& images) {
  refuse_web_page(bytes);
  const Pickle batch(bytes);
  const Pickle::Array data = Pickle::array(batch.root().entry("data"));
  const auto labels =
      Pickle::integers(batch.root().entry(classes == 10 ? "labels" : "fine_labels"));
  if (data.item_bytes != 1 ||
      data.shape != std::vector<std::int64_t>{std::ssize(labels), image_bytes}) {
    fail("has {} labels, so its data should be {} x {} bytes", labels.size(), labels.size(),
         image_bytes);
  }
  for (std::size_t i = 0; i < labels.size(); ++i)
    append_image(data.bytes.substr(i * image_bytes), labels[i], classes, i, images);
}

bool holds_cifar(const fs::path& folder) { return layout_of(folder).has_value(); }

Dataset read_cifar(const fs::path& folder, const ReadOptions&) {
  const Layout layout = layout_of(folder).value();
  return {fmt::format("CIFAR-{}", layout.classes), read_names(folder / layout.names, layout),
          read_split(folder, layout, layout.train), read_split(folder, layout, {layout.test})};
}

}  // namespace parsimony
