#include "workflows/naming/class_names.h"

#include <regex>

#include "datasets/files/csv.h"
#include "datasets/files/input.h"
#include "datasets/tables/label_text.h"
#include "workflows/naming/siglip_model.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace {

std::string without_outer_spaces(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t");
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

std::vector<std::string> names_on_lines(const std::string& file, const std::string& encoding) {
  std::string text = naming(file, [&] { return decode_text(read_whole(file, 1 << 20), encoding); });
  std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    line = without_outer_spaces(line);
    const bool is_quoted = line.size() > 1 && line.starts_with('"') && line.ends_with('"');
    if (!line.empty() && !line.starts_with("# "))
      names.push_back(is_quoted ? line.substr(1, line.size() - 2) : line);
  }
  if (names.size() == 1 && names[0].find(',') != std::string::npos)
    throw UsageError("{}: has one line, with commas; put each name on a line of its own", file);
  return names;
}

ClassName class_name_of(const std::string& name) {
  const std::size_t sign = name.find('=', 1);
  ClassName one{without_outer_spaces(name.substr(0, sign)),
                without_outer_spaces(sign == std::string::npos ? name : name.substr(sign + 1))};
  if (one.label.empty() || stands_for_missing(one.label) || folded(one.label) == "unknown" ||
      printable(one.label) != one.label)
    throw UsageError(
        "--names: '{}' cannot be a label; images that fit no name are called unknown anyway",
        one.label);
  try {
    plain_words(one.words);
  } catch (const UsageError& error) {
    throw UsageError("--names: {}. Keep the label and describe it, as in '{}=grey heron'",
                     error.what(), one.label);
  }
  return one;
}

void check_numbers_differ(const std::vector<ClassName>& names) {
  std::vector<ClassName> read_back = names;
  std::vector<std::string*> labels(names.size());
  std::ranges::transform(read_back, labels.begin(), [](ClassName& name) { return &name.label; });
  unify_numbers(labels, {});
  std::map<std::string, std::string> typed_as;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string& first = typed_as.try_emplace(*labels[i], names[i].label).first->second;
    if (first != names[i].label)
      throw UsageError("--names: a table takes '{}' and '{}' for one label; change one of them",
                       first, names[i].label);
  }
}

}  // namespace

std::vector<std::string> names_as_typed(const std::vector<std::string>& texts,
                                        const std::string& encoding) {
  std::string list;
  std::vector<std::string> names;
  for (const std::string& text : texts) {
    std::error_code unusable;
    if (std::regex_match(std::filesystem::path(text).extension().string(),
                         std::regex(R"(\.(txt|csv))", std::regex::icase)) ||
        std::filesystem::is_regular_file(text, unusable)) {
      std::ranges::move(names_on_lines(text, encoding), std::back_inserter(names));
    } else if (!list.empty() && !list.ends_with(',') && !text.starts_with(',')) {
      throw UsageError(
          "--names: put commas between names, and quotes round a list that has spaces; there is "
          "neither before '{}'",
          text);
    } else {
      list += text;
    }
  }
  for (const char* separator : {";", "|", "，", "、"}) {
    if (list.find(separator) != std::string::npos)
      throw UsageError(
          "--names: put plain commas between names, and not '{}'. A file of names may have any "
          "sign in them",
          separator);
  }
  for (CsvRow& row : naming("--names", [&] { return csv_rows(decode_text(list, encoding), ','); }))
    std::ranges::move(row.cells, std::back_inserter(names));
  if (names.empty()) throw UsageError("--names has no names");
  return names;
}

std::vector<ClassName> class_names(const std::vector<std::string>& names) {
  std::vector<ClassName> all;
  std::map<std::string, std::string> label_of_words, spelling;
  for (const std::string& name : names) {
    if (folded(name).empty()) continue;
    ClassName one = class_name_of(name);
    one.label = spelling.try_emplace(folded(one.label), one.label).first->second;
    const auto [earlier, is_new] = label_of_words.try_emplace(plain_words(one.words), one.label);
    if (earlier->second != one.label)
      throw UsageError(
          "--names: SigLIP reads both '{}' and '{}' as '{}'; tell them apart with label=words",
          earlier->second, one.label, earlier->first);
    is_new ? void(all.push_back(one))
           : note("--names has '{}' twice, which counts as once", one.label);
    if (all.size() > max_names) throw UsageError("--names: there can be at most {}", max_names);
  }
  if (all.empty() && !names.empty()) throw UsageError("--names has no names");
  check_numbers_differ(all);
  return all;
}

}  // namespace parsimony
