// IDX, the format of MNIST and Fashion-MNIST: 0, 0, a type, a rank, big-endian sizes, the bytes.
#include <arpa/inet.h>

#include <algorithm>
#include <optional>

#include "datasets/formats.h"
#include "datasets/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_idx_bytes = std::size_t{8} << 30;

struct Header {
  std::vector<std::uint32_t> sizes;
  std::size_t bytes;
};

Header parse_header(Cursor& cursor, int rank) {
  refuse_web_page(cursor.rest());
  if (ntohl(cursor.little_endian<std::uint32_t>()) != 0x800U + rank)
    fail("is not an IDX file of {}", rank == 1 ? "labels" : "images");
  Header header{};
  double bytes = 1;
  for (int axis = 0; axis < rank; ++axis)
    bytes *= header.sizes.emplace_back(ntohl(cursor.little_endian<std::uint32_t>()));
  if (bytes > max_idx_bytes)
    fail("its header claims {:.0f} bytes, and the limit is {}", bytes, max_idx_bytes);
  if (bytes == 0) fail("its header says that it is empty");
  header.bytes = static_cast<std::size_t>(bytes);
  return header;
}

std::string_view payload(Cursor& cursor, const Header& header) {
  const std::string_view bytes = cursor.take(header.bytes);
  if (!cursor.rest().empty()) fail("is longer than its header says");
  return bytes;
}

std::optional<fs::path> find_file(const fs::path& folder, std::string_view stem, int rank) {
  for (const char* pattern :
       {"{}-idx{}-ubyte", "{}.idx{}-ubyte", "{}-idx{}-ubyte.gz", "{}.idx{}-ubyte.gz"}) {
    const fs::path path = folder / fmt::format(fmt::runtime(pattern), stem, rank);
    if (fs::is_regular_file(path)) return path;
  }
  return std::nullopt;
}

fs::path require_file(const fs::path& folder, const std::string& stem, int rank) {
  if (const auto path = find_file(folder, stem, rank)) return *path;
  fail("{}: {}-idx{}-ubyte is missing", folder.string(), stem, rank);
}

// Reads no more than the header promises, however much the file would unzip to.
std::string read_promised(const fs::path& path, int rank, std::size_t max_bytes) {
  const std::string start = read_start(path, 256);
  Cursor cursor(start);
  const std::size_t bytes = parse_header(cursor, rank).bytes;
  if (bytes > max_bytes)
    fail("its header claims {} bytes, and memory has room for {}", bytes, max_bytes);
  return read_start(path, bytes + 32);
}

Images read_split(const fs::path& folder, const std::string& split, const ReadOptions& options) {
  const fs::path images_path = require_file(folder, split + "-images", 3);
  const fs::path labels_path = require_file(folder, split + "-labels", 1);
  Images images = naming(images_path, [&] {
    return parse_idx_images(read_promised(images_path, 3, options.max_bytes));
  });
  images.labels = naming(labels_path, [&] {
    return parse_idx_labels(read_promised(labels_path, 1, options.max_bytes / 8));
  });
  const std::size_t count = images.pixels.size() / images.image_size();
  if (images.labels.size() != count)
    fail("{}: has {} labels for {} images", labels_path.string(), images.labels.size(), count);
  return images;
}

}  // namespace

Images parse_idx_images(std::string_view bytes) {
  Cursor cursor(bytes);
  const Header header = parse_header(cursor, 3);
  if (std::max(header.sizes[1], header.sizes[2]) > max_image_side)
    fail("has images of {} x {}, and the limit is {} a side", header.sizes[2], header.sizes[1],
         max_image_side);
  const std::string_view pixels = payload(cursor, header);
  return {static_cast<int>(header.sizes[1]),
          static_cast<int>(header.sizes[2]),
          1,
          {pixels.begin(), pixels.end()}};
}

std::vector<int> parse_idx_labels(std::string_view bytes) {
  Cursor cursor(bytes);
  std::vector<int> labels;
  for (const unsigned char label : payload(cursor, parse_header(cursor, 1)))
    labels.push_back(label);
  return labels;
}

bool holds_idx(const fs::path& folder) {
  return find_file(folder, "train-images", 3) || find_file(folder, "t10k-images", 3);
}

Dataset read_idx(const fs::path& folder, const ReadOptions& options) {
  Dataset data{
      "IDX", {}, read_split(folder, "train", options), read_split(folder, "t10k", options)};
  if (data.train.height != data.test.height || data.train.width != data.test.width)
    fail("{}: the training and test images differ in size", folder.string());
  // IDX has no list of classes. They end where the training labels do, and a gap before the
  // largest label that is wider than all the classes in use marks a stray value.
  const int largest = std::ranges::max(data.train.labels);
  std::vector<bool> used(largest + 1);
  for (const int label : data.train.labels) used[label] = true;
  if (const auto in_use = std::count(used.begin(), used.end(), true);
      largest >= std::max<long>(2 * in_use, 10)) {
    fail("{}: label {} is out of range for {} classes",
         require_file(folder, "train-labels", 1).string(), largest, in_use - 1);
  }
  if (const int label = std::ranges::max(data.test.labels); label > largest) {
    fail("{}: label {} is out of range: the training labels end at {}",
         require_file(folder, "t10k-labels", 1).string(), label, largest);
  }
  for (int label = 0; label <= largest; ++label) data.classes.push_back(std::to_string(label));
  return data;
}

}  // namespace parsimony
