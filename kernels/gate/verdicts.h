// What is known of the kernels on one card and build. The file has a line for each verdict, and is
// only appended to, so processes may share it. Damage to it costs only another check.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "kernels/candidates.h"

namespace parsimony {

struct Verdict {
  enum class Kind {
    right,   // `subject` is a candidate with its operation's shape and arrays
    unfit,   // it is a candidate at one shape, which is left out there
    wrong,   // it is a family, which is left out everywhere
    running  // no verdict yet: if the process dies now, that family is wrong
  };

  Kind kind;
  std::string subject;
  std::string text = {};  // for the user

  std::string line() const;
  static std::optional<Verdict> from_line(const std::string& line);
};

// Any thread may use it.
class Verdicts {
 public:
  // An empty path keeps nothing.
  explicit Verdicts(std::filesystem::path file);

  const std::filesystem::path& file() const { return file_; }
  // False if it could not be written.
  bool add(const Verdict& verdict);
  std::size_t count() const;
  bool is_right(const std::string& subject) const;
  // Brings the chooser up to date with the kernels that are left out.
  void tell(Chooser& chooser) const;
  // The texts of the wrong families that the file held at the start.
  const std::vector<std::string>& earlier_warnings() const { return earlier_warnings_; }

 private:
  bool learn(const Verdict& verdict);

  std::filesystem::path file_;
  mutable std::mutex mutex_;
  std::unordered_set<std::string> right_;
  Dropped dropped_;
  std::vector<std::string> earlier_warnings_;
};

}  // namespace parsimony
