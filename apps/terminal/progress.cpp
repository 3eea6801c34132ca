#include "apps/terminal/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "apps/terminal/text.h"

namespace parsimony {

ProgressBar::ProgressBar(std::string label, std::int64_t start, bool silent)
    : label_(std::move(label)),
      start_(start),
      visible_(!silent && !note_taker && isatty(STDERR_FILENO) == 1) {}

std::string ProgressBar::time_left(std::int64_t done, std::int64_t total) const {
  const double spent = std::chrono::duration<double>(Clock::now() - began_).count();
  const auto left =
      static_cast<std::int64_t>(spent * (total - done) / std::max<std::int64_t>(done - start_, 1));
  return fmt::format("{}:{:02}:{:02} left", left / 3600, left / 60 % 60, left % 60);
}

void ProgressBar::show(std::int64_t done, std::int64_t total, const std::string& status) {
  if (!visible_ || total == 0 || Clock::now() - last_drawn_ < std::chrono::milliseconds(100))
    return;
  constexpr int width = 16;
  fmt::print(stderr, "\r{} [{:<{}}] {}/{}  {}  {}\033[K", label_,
             std::string(width * done / total, '='), width, done, total, time_left(done, total),
             status);
  last_drawn_ = Clock::now();
  drawn_ = true;
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

void note_over_progress(const std::string& line) {
  if (!note_taker && isatty(STDERR_FILENO) == 1) std::fputs("\r\033[K", stderr);
  note("{}", line);
}

}  // namespace parsimony
