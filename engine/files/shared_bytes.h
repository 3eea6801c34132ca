// Bytes that do not change, and that copies and parts share: a string's, or a mapped file's.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace parsimony {

class SharedBytes : public std::string_view {
 public:
  SharedBytes() = default;
  SharedBytes(std::string bytes)
      : SharedBytes(std::make_shared<const std::string>(std::move(bytes))) {}
  // Only the pages that are looked at are read. An error does not name the file.
  static SharedBytes of_file(const std::filesystem::path& path);

  SharedBytes part(std::size_t first, std::size_t count) const {
    return {substr(first, count), owner_};
  }

 private:
  explicit SharedBytes(const std::shared_ptr<const std::string>& all) : SharedBytes(*all, all) {}
  SharedBytes(std::string_view bytes, std::shared_ptr<const void> owner)
      : std::string_view(bytes), owner_(std::move(owner)) {}

  std::shared_ptr<const void> owner_;
};

}  // namespace parsimony
