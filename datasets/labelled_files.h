// The files that a table's rows stand for. A row with a fingerprint belongs to the image with those
// contents, wherever that has moved, and never to another one of its name.
#pragma once

#include "datasets/dataset.h"
#include "datasets/tables/image_index.h"
#include "datasets/tables/label_rows.h"

namespace parsimony {

struct LabelledFile {
  LabelRow row;
  ImageFile file = {};       // with its hash, if the row has a fingerprint
  std::string problem = {};  // why there is none
  bool has_moved = false;
};

struct LabelledFiles {
  std::vector<LabelledFile> rows = {};
  std::vector<std::string> other_headings = {};
};

class TableReader {
 public:
  // `images` are under the folder, which is canonical. Those without hashes are hashed if need be.
  TableReader(std::filesystem::path folder, std::vector<ImageFile> images, std::string encoding);

  // With `beside_first`, a path is relative to the table sooner than to the folder. Errors name the
  // table.
  LabelledFiles read(const std::filesystem::path& table, bool beside_first = false);
  LabelRows rows_of(const std::filesystem::path& table) const;

 private:
  void follow_fingerprint(LabelledFile& one);

  std::filesystem::path folder_;
  std::vector<ImageFile> images_;
  std::string encoding_;
  ImageIndex index_;
  std::map<std::filesystem::path, ContentHash> hashes_;
  std::optional<std::map<std::string, ImageFile>> by_fingerprint_;
};

}  // namespace parsimony
