// IDX, the format of MNIST and Fashion-MNIST: 0, 0, a type, a rank, big-endian sizes, the bytes.
#include <arpa/inet.h>

#include <algorithm>
#include <map>
#include <regex>

#include "datasets/files/input.h"
#include "datasets/formats.h"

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

// Also with a prefix, as EMNIST's are, or alone in a folder of its own name.
std::vector<fs::path> find_files(const fs::path& folder, const std::string& stem, int rank) {
  const std::string either = stem.starts_with("t10k") ? "(?:t10k|test)" + stem.substr(4) : stem;
  const std::string pattern = fmt::format("(.*[-_])?{}[-.]idx{}-ubyte(\\.gz)?", either, rank);
  std::map<std::string, fs::path> by_prefix;
  const auto consider = [&](const fs::path& path) {
    const std::string name = path.filename();
    std::smatch parts;
    if (is_clutter(path) || name.find("-ubyte") == std::string::npos ||
        !std::regex_match(name, parts, std::regex(pattern)))
      return false;
    if (!is_regular_file(path)) return is_directory(path);
    fs::path& known = by_prefix[parts[1]];
    if (known.empty() || path.string().size() < known.string().size()) known = path;
    return false;
  };
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!consider(entry.path())) continue;
    for (const fs::directory_entry& inner : fs::directory_iterator(entry.path()))
      consider(inner.path());
  }
  if (by_prefix.contains("")) return {by_prefix[""]};
  std::vector<fs::path> found;
  found.reserve(by_prefix.size());
  for (const auto& [prefix, path] : by_prefix) found.push_back(path);
  return found;
}

fs::path require_file(const fs::path& folder, const std::string& stem, int rank) {
  const std::vector<fs::path> found = find_files(folder, stem, rank);
  if (found.empty()) fail("{}: {}-idx{}-ubyte is missing", folder.string(), stem, rank);
  if (found.size() > 1)
    fail("{}: holds several data sets ({}); put one's four files in a folder of their own",
         folder.string(), list_of(found));
  return found[0];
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
  return !find_files(folder, "train-images", 3).empty() ||
         !find_files(folder, "t10k-images", 3).empty();
}

Dataset read_idx(const fs::path& folder, const ReadOptions& options) {
  Dataset data{
      "IDX", {}, read_split(folder, "train", options), read_split(folder, "t10k", options)};
  if (data.train.height != data.test.height || data.train.width != data.test.width)
    fail("{}: the training and test images differ in size", folder.string());
  // IDX has no list of classes. They end where the training labels do, but a label that stands
  // alone, far past all the others, is a stray value.
  std::vector<int> sorted = data.train.labels;
  std::ranges::sort(sorted, std::greater{});
  const int largest = sorted[0];
  if (sorted.size() > 2 && largest >= std::max(2 * (sorted[1] + 1), 10)) {
    fail("{}: label {} is out of range for {} classes",
         require_file(folder, "train-labels", 1).string(), largest, sorted[1] + 1);
  }
  if (const int label = std::ranges::max(data.test.labels); label > largest) {
    fail("{}: label {} is out of range: the training labels end at {}",
         require_file(folder, "t10k-labels", 1).string(), label, largest);
  }
  for (int label = 0; label <= largest; ++label) data.classes.push_back(std::to_string(label));
  return data;
}

}  // namespace parsimony
