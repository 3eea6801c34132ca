// What people have typed into a folder's ask.csv. A row stays with its image, with its notes. While
// the image is missing the row waits in absent.csv, and it comes back when the image does.
#pragma once

#include "datasets/labelled_files.h"

namespace parsimony {

class Answers {
 public:
  // Reads whichever of the two files are there. `images` have their hashes.
  Answers(std::filesystem::path out, const std::filesystem::path& folder,
          const std::vector<ImageFile>& images, std::string encoding);

  // Of the images that are there.
  const std::vector<LabelledFile>& present() const { return present_; }
  void describe() const;
  // With a blank row for each of `questions` that has none yet. At no moment is a row in neither
  // file.
  // The last `at_random` of them are marked as drawn so.
  void write(const std::vector<ImageFile>& questions, std::size_t at_random);

 private:
  void take(LabelledFiles table, bool were_absent, const std::set<ContentHash>& here);
  std::string line_of(const LabelledFile& one) const;
  std::string table_of(const std::vector<LabelledFile>& rows) const;

  std::filesystem::path out_, folder_;
  std::vector<std::string> other_headings_;
  std::vector<LabelledFile> present_, absent_, returned_;
};

}  // namespace parsimony
