// Reading files, and reporting what is wrong with them.
#pragma once

#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace parsimony {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

// Runs `read`, putting the file's name in front of any error.
template <class Read>
auto naming(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

// Both unzip a gzipped file. Their errors leave the name to naming().
std::string read_start(const std::filesystem::path& path, std::size_t bytes);
std::string read_whole(const std::filesystem::path& path, std::size_t limit);

template <class Parse>
auto parse_file(const std::filesystem::path& path, std::size_t limit, const Parse& parse) {
  return naming(path, [&] { return parse(read_whole(path, limit)); });
}

// A failed download often leaves the server's error page under the file's name.
void refuse_web_page(std::string_view bytes);

// The one reader of text. It goes by a byte-order mark, or else takes UTF-8. Other bytes are in
// `encoding`, and are refused without one.
std::string decode_text(std::string_view bytes, const std::string& encoding = {});

// A file's name is bytes, and no output may be anything but UTF-8. So a name that is not shows each
// byte as its Latin-1 letter, which keeps different names apart.
std::string display_name(const std::string& text);

// UTF-8 in NFC, so that a name from macOS equals the same from elsewhere.
std::string composed(const std::string& text);
// Also without case or spaces.
std::string folded(const std::string& text);
// The position of a name, spelt exactly or else composed alike; names.size() if it is not there.
std::size_t find_name(const std::vector<std::string>& names, const std::string& name);

// "a, b, c and 7 more".
std::string list_of(const std::vector<std::filesystem::path>& paths, std::size_t most = 5);

// Hidden files, and what file managers and notebooks leave behind.
bool is_clutter(const std::filesystem::path& path);
// Where systems and storage servers keep deleted files and snapshots.
bool is_system_folder(const std::filesystem::path& path);
// Whether the folder's permissions let us read it.
bool may_be_listed(const std::filesystem::path& folder);
// Sorted, without clutter.
std::vector<std::filesystem::path> subfolders(const std::filesystem::path& folder);

// Takes values from the front of a file's bytes.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  std::string_view take(std::size_t count) {
    if (count > rest_.size())
      fail("is cut off: {} more bytes should follow, and {} do", count, rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <class T>
  T little_endian() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  std::string_view rest_;
};

}  // namespace parsimony
