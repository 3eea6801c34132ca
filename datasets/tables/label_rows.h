// The rows of a table of labels, as spreadsheets, pandas, Label Studio, Roboflow and Hugging Face
// write it. docs/data.md has the rules.
#pragma once

#include <functional>

#include "datasets/files/csv.h"

namespace parsimony {

struct LabelRow {
  int line;
  std::string path, label, fingerprint = {};
  std::string padded_label = {};         // with the spaces round it
  std::vector<std::string> others = {};  // the cells of the other columns
};

struct LabelRows {
  std::vector<LabelRow> rows = {};
  std::vector<std::string> other_headings = {};
  bool has_named_labels = false;  // its headings say where the labels are, and it took no guess
};

// `names_a_file` tells which column has the images, where no heading does. Errors leave the table's
// name to naming().
LabelRows read_label_rows(const std::filesystem::path& table, const std::string& encoding,
                          const std::function<bool(const std::string&)>& names_a_file);

// The column in which parsimony-group and its page say why an image is in a table.
inline constexpr const char *asked_heading = "asked", *asked_at_random = "random",
                            *asked_and_skipped = "skipped";

// parsimony-group leaves this beside ask.csv, with every image's path and fingerprint. It serves
// the rows there that have lost theirs, or that were added.
inline constexpr const char* fingerprints_file = ".fingerprints.csv";

}  // namespace parsimony
