#include "apps/terminal.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>

#include "workflows/text/text.h"

namespace parsimony {
namespace {

std::atomic<bool> stop_requested = false;

class Terminal {
 public:
  void say(const std::string& line) {
    erase_bar();
    fmt::print(stderr, "{}\n", printable(line));
  }

  bool show(const Progress& now) {
    const auto [start, is_new] = starts_.try_emplace(now.stage, Start{Clock::now(), now.done});
    if (now.resumable && (is_new || now.ended)) {
      for (const int number : {SIGINT, SIGTERM})
        std::signal(
            number, now.ended ? SIG_DFL : +[](int) { stop_requested = true; });
    }
    if (now.ended || now.done == now.total) erase_bar();
    now.ended ? void(starts_.erase(start)) : draw(now, time_left(now, start->second));
    return !now.resumable || !stop_requested;
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Start {
    Clock::time_point time;
    std::int64_t done;
  };

  static std::string time_left(const Progress& now, const Start& start) {
    if (now.done <= start.done) return "";
    const double spent = std::chrono::duration<double>(Clock::now() - start.time).count();
    const auto left =
        static_cast<std::int64_t>(spent * (now.total - now.done) / (now.done - start.done));
    return fmt::format("  {}:{:02}:{:02} left", left / 3600, left / 60 % 60, left % 60);
  }

  void draw(const Progress& now, const std::string& left) {
    constexpr int width = 16;
    if (!has_bar_ && !now.log_line.empty()) say(now.log_line + left);
    if (!has_bar_ || now.done >= now.total ||
        Clock::now() - drawn_at_ < std::chrono::milliseconds(100))
      return;
    fmt::print(stderr, "\r{} [{:<{}}] {}/{}{}  {}\033[K", now.stage,
               std::string(width * now.done / now.total, '='), width, now.done, now.total, left,
               now.status);
    drawn_at_ = Clock::now();
    is_drawn_ = true;
  }

  void erase_bar() {
    if (std::exchange(is_drawn_, false)) std::fputs("\r\033[K", stderr);
  }

  bool has_bar_ = isatty(STDERR_FILENO) == 1, is_drawn_ = false;
  Clock::time_point drawn_at_;
  std::map<std::string, Start> starts_;  // of the stages under way
};

}  // namespace

const Monitor& terminal() {
  static Terminal one;
  static const Monitor monitor{std::bind_front(&Terminal::show, &one),
                               std::bind_front(&Terminal::say, &one)};
  return monitor;
}

}  // namespace parsimony
