#include "datasets/files/text_table.h"

#include <charconv>
#include <cmath>
#include <utility>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

constexpr std::string_view separators = " \t,;";

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(separators);
  return first == std::string_view::npos
             ? ""
             : text.substr(first, text.find_last_not_of(separators) + 1 - first);
}

std::string_view unquoted(std::string_view text) {
  return text.size() >= 2 && text.front() == '"' && text.back() == '"'
             ? text.substr(1, text.size() - 2)
             : text;
}

}  // namespace

TableLine::TableLine(int number, std::string_view text) : number_(number), rest_(trimmed(text)) {}

std::string_view TableLine::word() {
  if (done()) fail("line {} has too few fields", number_);
  const std::string_view field = rest_.substr(0, rest_.find_first_of(separators));
  rest_ = trimmed(rest_.substr(field.size()));
  return unquoted(field);
}

double TableLine::real() {
  const std::string_view field = word();
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc{} || end != field.data() + field.size() || !std::isfinite(value))
    fail("line {}: '{:.40}' is not a number", number_, field);
  return value;
}

int TableLine::integer(int least, int most, std::string_view what) {
  const double value = real();
  if (value != std::floor(value) || value < least || value > most)
    fail("line {}: {} {} is not a whole number from {} to {}", number_, what, value, least, most);
  return static_cast<int>(value);
}

std::string TableLine::name() {
  if (done()) fail("line {} has too few fields", number_);
  return std::string(unquoted(std::exchange(rest_, "")));
}

void TableLine::expect_end() const {
  if (!done()) fail("line {} has too many fields (decimals take a point, not a comma)", number_);
}

std::vector<TableLine> table_lines(std::string_view text) {
  std::vector<TableLine> lines;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!trimmed(line).empty()) lines.emplace_back(number, line);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  }
  return lines;
}

}  // namespace parsimony
