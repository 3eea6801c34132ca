#include "kernels/gate/gate.h"

#include <cstdio>

#include "kernels/gate/cache.h"

namespace parsimony {
namespace {

// Each array's type and size, how far it is from alignment, and which earlier one it is.
std::string arrays_of(const Access& access) {
  std::string text;
  for (const Access::Bytes& array : access.bytes()) {
    const auto first = std::ranges::find(access.bytes(), array.begin, &Access::Bytes::begin);
    text += {' ', "fhdbil?"[static_cast<int>(array.type)]};
    text += std::to_string(array.end - array.begin);
    if (array.begin % 16 != 0) text += "+" + std::to_string(array.begin % 16);
    if (&*first != &array) text += "=" + std::to_string(first - access.bytes().begin());
  }
  return text;
}

std::filesystem::path file_for(std::string card) {
  if (user_cache().empty() || Checker::is_this_process()) return {};
  std::erase(card, ',');
  std::ranges::replace_if(
      card, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return user_cache() / "verdicts" / (card + ".txt");
}

std::string introduced(const Suspect& suspect) {
  const CandidateList& choices = suspect.choices;
  return "the kernel " + choices.operation + " " + suspect.name() +
         (choices.shape.empty() ? "" : " (" + choices.shape + ")");
}

Verdict as_wrong(const Verdict& running, const std::string& reason) {
  return {Verdict::Kind::wrong, running.subject,
          running.text + " failed its check: " + reason + ". Its family, " + running.subject +
              ", is left out"};
}

}  // namespace

std::string Suspect::path() const {
  return choices.operation + (precision == Precision::fp32 ? " fp32 " : " tf32 ") + choices.shape +
         ";" + operation.reflection->path(operation) + ";" + arrays_of(operation.access);
}

Verdict Suspect::running() const {
  return {Verdict::Kind::running, choices.whole_family(position), introduced(*this)};
}

Verdict Suspect::wrong(const std::string& reason) const { return as_wrong(running(), reason); }

Verdict Suspect::unfit(const std::string& reason) const {
  return {Verdict::Kind::unfit, choices.at_this_shape(position),
          introduced(*this) + " is left out at this shape: " + reason};
}

Gate& Gate::of(const std::string& card, const Say& say) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::filesystem::path>, Gate> gates;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = gates.try_emplace({card, user_cache()}, card);
  Gate& gate = entry->second;
  for (const std::string& text : gate.verdicts_.earlier_warnings()) {
    if (is_new) gate.warn(text, say);
  }
  return gate;
}

Gate::Gate(const std::string& card)
    : card_(card + ", kernels " + kernel_build()), verdicts_(file_for(card_)) {}

void Gate::say_once(const std::string& line, const Say& say) {
  if (const std::scoped_lock lock(mutex_); Checker::is_this_process() || !said_.insert(line).second)
    return;
  say ? say(line) : void(std::fprintf(stderr, "%s\n", line.c_str()));
}

void Gate::warn(const std::string& text, const Say& say) {
  const std::filesystem::path& file = verdicts_.file();
  std::error_code no_such_file;
  say_once(
      "warning: " + text + ". Please send us this line (" + card_ + ")" +
          (!is_regular_file(file, no_such_file) ? ""
                                                : ". Delete " + file.string() + " to try it again"),
      say);
}

void Gate::record(const Verdict& verdict, const Say& say) {
  if (Checker::is_this_process()) Checker::report(verdict);
  if (!verdicts_.add(verdict))
    say_once(
        "warning: cannot write to " + verdicts_.file().string() + ", so the next run checks again",
        say);
  if (verdict.kind == Verdict::Kind::wrong) warn(verdict.text, say);
  if (verdict.kind == Verdict::Kind::unfit) say_once("checking: " + verdict.text, say);
}

std::string Gate::ask_checker(const CheckRequest& request, const Say& say) {
  using Kind = Checker::Outcome::Kind;
  const std::size_t before = verdicts_.count();
  Checker::Outcome outcome{};
  // A checker may be killed, or end for want of work just as it is asked.
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::vector<Verdict> running;  // the last one runs inside the others
    outcome = checker_.ask(request, [&](const Verdict& verdict) {
      if (verdict.kind == Verdict::Kind::running) return running.push_back(verdict);
      if (!running.empty()) running.pop_back();
      record(verdict, say);
    });
    if (outcome.kind == Kind::crashed && !running.empty())
      record(as_wrong(running.back(), outcome.reason), say);
    if (verdicts_.count() > before) return "";
    if (outcome.kind == Kind::unable || outcome.kind == Kind::crashed) return outcome.reason;
  }
  if (outcome.kind != Kind::stopped) return "it gives no answer";
  throw std::runtime_error(
      "the process that checks the GPU's kernels was killed three times, perhaps for want of "
      "memory; no kernel is blamed, and the same command goes on from here");
}

void Gate::check(const Suspect& suspect, const CheckRequest& request,
                 const std::function<void()>& check_here, const Say& say) {
  say_once("checking: each kernel is compared with the CPU's before its first use on this card",
           say);
  say_once("checking: " + suspect.choices.operation + " " + family_of(suspect.name()), say);
  if (Checker::is_this_process() || checker_is_unable_ || request.bytes.empty())
    return check_here();
  const std::string problem = ask_checker(request, say);
  if (problem.empty()) return;
  checker_is_unable_ = true;
  say_once("checking: in this process, since a second one cannot do it (" + problem + ")", say);
  check_here();
}

}  // namespace parsimony
