// How long work tells its caller what it is doing. The library itself prints nothing.
//
//   const Monitor monitor{.progress = [](const Progress& p) { return p.done < 1000; },
//                         .note = [](const std::string& line) { std::puts(line.c_str()); }};
//
// Every job in workflows/ takes one. To hear from the parts below a job, hold a MonitorScope.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "engine/error.h"

namespace parsimony {

struct Progress {
  std::string stage;  // such as "decoding", "features" or "training"
  std::int64_t done = 0, total = 0;
  std::string status = {};    // such as the loss
  std::string log_line = {};  // now and then, for a reader who sees no bar
  bool resumable = false;     // a stop in this stage loses no work
  bool ended = false;         // the stage's last call, which cannot stop anything
};

struct Monitor {
  // Returning false stops the job, which then throws Stopped.
  std::function<bool(const Progress&)> progress = {};
  // Takes warnings and remarks, a line at a time.
  std::function<void(const std::string&)> note = {};
};

// While one of these lives, the thread's notes and progress go to its monitor.
class MonitorScope {
 public:
  explicit MonitorScope(Monitor monitor) : outer_(std::exchange(current_, std::move(monitor))) {}
  MonitorScope(const MonitorScope&) = delete;
  MonitorScope& operator=(const MonitorScope&) = delete;
  ~MonitorScope() { current_ = std::move(outer_); }

  static const Monitor& current() { return current_; }

 private:
  static inline thread_local Monitor current_;
  Monitor outer_;
};

template <class... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  if (const auto& take = MonitorScope::current().note)
    take(fmt::format(format, std::forward<Args>(args)...));
}

// "1 image", "2 images".
inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// A part of a job whose progress can be counted.
class Stage {
 public:
  explicit Stage(std::string name, bool resumable = false)
      : progress_{.stage = std::move(name), .resumable = resumable} {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() {
    progress_.ended = true;
    try {
      if (begun_) goes_on(progress_.done, progress_.total);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the callback's exception may be why it ends
    }
  }

  bool goes_on(std::int64_t done, std::int64_t total, std::string status = {},
               std::string log_line = {}) {
    begun_ = true;
    progress_.done = done;
    progress_.total = total;
    progress_.status = std::move(status);
    progress_.log_line = std::move(log_line);
    return !report_ || report_(progress_);
  }
  // The same, for work that has nothing to save before it stops.
  void reach(std::int64_t done, std::int64_t total, bool is_logged = false) {
    const std::string& name = progress_.stage;
    if (goes_on(done, total, {}, is_logged ? fmt::format("{}: {}/{}", name, done, total) : ""))
      return;
    if (progress_.resumable) throw Stopped("stopped while {}; the same command goes on", name);
    throw Stopped("stopped at the stage '{}'", name);
  }

 private:
  std::function<bool(const Progress&)> report_ = MonitorScope::current().progress;
  Progress progress_;
  bool begun_ = false;
};

}  // namespace parsimony
