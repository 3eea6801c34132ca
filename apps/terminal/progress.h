// A bar with the time left, on a terminal. In a log it prints nothing.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace parsimony {

class ProgressBar {
 public:
  // The time left is judged from the progress after `start`.
  explicit ProgressBar(std::string label, std::int64_t start = 0, bool silent = false);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  bool visible() const { return visible_; }
  void show(std::int64_t done, std::int64_t total, const std::string& status = "");
  void erase();
  std::string time_left(std::int64_t done, std::int64_t total) const;

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  std::int64_t start_;
  bool visible_, drawn_ = false;
  Clock::time_point began_ = Clock::now(), last_drawn_;
};

// A note that may come while a bar is shown.
void note_over_progress(const std::string& line);

}  // namespace parsimony
