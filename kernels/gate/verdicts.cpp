#include "kernels/gate/verdicts.h"

#include <array>
#include <fstream>

namespace parsimony {

static constexpr std::array<std::string_view, 4> verdict_names = {"right", "unfit", "wrong",
                                                                  "running"};

std::string Verdict::line() const {
  std::string on_one_line = text;
  std::ranges::replace(on_one_line, '\n', ' ');
  return std::string(verdict_names[static_cast<int>(kind)]) + '\t' + subject + '\t' + on_one_line;
}

std::optional<Verdict> Verdict::from_line(const std::string& line) {
  const std::size_t first = line.find('\t'), second = line.find('\t', first + 1);
  const auto* const name = std::ranges::find(verdict_names, line.substr(0, first));
  if (name == verdict_names.end() || second == std::string::npos) return std::nullopt;
  return Verdict{static_cast<Kind>(name - verdict_names.begin()),
                 line.substr(first + 1, second - first - 1), line.substr(second + 1)};
}

Verdicts::Verdicts(std::filesystem::path file) : file_(std::move(file)) {
  std::ifstream lines(file_);
  for (std::string line; std::getline(lines, line);) {
    const std::optional<Verdict> verdict = Verdict::from_line(line);
    if (verdict && learn(*verdict) && verdict->kind == Verdict::Kind::wrong)
      earlier_warnings_.push_back(verdict->text);
  }
}

// True if it is new.
bool Verdicts::learn(const Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::right) return right_.insert(verdict.subject).second;
  return verdict.kind != Verdict::Kind::running && !verdict.text.empty() &&
         dropped_.emplace(verdict.subject, verdict.text).second;
}

bool Verdicts::add(const Verdict& verdict) {
  const std::scoped_lock lock(mutex_);
  if (!learn(verdict) || file_.empty()) return true;
  std::error_code ignored;
  create_directories(file_.parent_path(), ignored);
  // It starts with the line's end, in case a killed process left half a line.
  return (std::ofstream(file_, std::ios::app) << '\n' + verdict.line() << std::flush).good();
}

std::size_t Verdicts::count() const {
  const std::scoped_lock lock(mutex_);
  return right_.size() + dropped_.size();
}

bool Verdicts::is_right(const std::string& subject) const {
  const std::scoped_lock lock(mutex_);
  return right_.contains(subject);
}

void Verdicts::tell(Chooser& chooser) const {
  const std::scoped_lock lock(mutex_);
  if (chooser.dropped().size() != dropped_.size()) chooser.drop(dropped_);
}

}  // namespace parsimony
