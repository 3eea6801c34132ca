// No GPU kernel gives a result before it has been compared with the CPU's, on this card and build
// and at this shape. The gate holds the verdicts, has the missing ones found, and tells the user.
// kernels/cuda/runtime/checks.cu puts it before every kernel.
#pragma once

#include <set>

#include "kernels/any_operation.h"
#include "kernels/gate/checker.h"

namespace parsimony {

using Say = std::function<void(const std::string&)>;

// One candidate of an operation, and the verdicts that it can get.
struct Suspect {
  const AnyOperation& operation;
  const CandidateList& choices;
  std::size_t position;
  Precision precision;

  const std::string& name() const { return choices.list[position].name; }
  // All that decides the path through a kernel, apart from the candidate.
  std::string path() const;

  Verdict right() const { return {Verdict::Kind::right, name() + " " + path()}; }
  Verdict running() const;
  Verdict wrong(const std::string& reason) const;
  Verdict unfit(const std::string& reason) const;
};

class Gate {
 public:
  // The process's one gate for a kind of card, with its driver's and libraries' versions.
  static Gate& of(const std::string& card, const Say& say);

  explicit Gate(const std::string& card);

  const Verdicts& verdicts() const { return verdicts_; }
  // Adds a verdict, on the suspect or on a kernel that it runs. It calls `check_here` if no other
  // process can do that. Only one thread may be in here.
  void check(const Suspect& suspect, const CheckRequest& request,
             const std::function<void()>& check_here, const Say& say);
  void record(const Verdict& verdict, const Say& say);
  // In a checker, for what the program knows already.
  void take_over(const Verdict& verdict) { verdicts_.add(verdict); }
  void say_once(const std::string& line, const Say& say);

 private:
  // Empty if the checker has added a verdict, and otherwise why it could not.
  std::string ask_checker(const CheckRequest& request, const Say& say);
  void warn(const std::string& text, const Say& say);

  std::string card_;
  Verdicts verdicts_;
  Checker checker_;
  bool checker_is_unable_ = false;
  std::mutex mutex_;
  std::set<std::string> said_;
};

}  // namespace parsimony
