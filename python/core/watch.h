// What a job on one thread shares with the Python code that waits for it on another.
//
// The job never takes the GIL. It leaves its notes and progress here, and the caller collects them.
#pragma once

#include <nanobind/nanobind.h>
#include <omp.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/monitor.h"

namespace parsimony {

class Watch {
 public:
  struct News {
    std::vector<std::string> notes;
    std::optional<Progress> progress;  // the latest
  };

  // Returns job(a monitor), without the GIL meanwhile.
  template <class Job>
  auto run(const Job& job) {
    const nanobind::gil_scoped_release unlocked;
    omp_set_num_threads(threads_);
    const Monitor monitor{std::bind_front(&Watch::take_progress, this),
                          std::bind_front(&Watch::take_note, this)};
    const MonitorScope scope(monitor);
    return job(monitor);
  }

  News collect() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(news_, {});
  }
  void stop() { stopped_ = true; }
  void throw_if_stopped() const {
    if (stopped_) throw Stopped("stopped");
  }

 private:
  bool take_progress(const Progress& now) {
    const std::scoped_lock lock(mutex_);
    news_.progress = now;
    return !stopped_;
  }
  void take_note(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    news_.notes.push_back(line);
  }

  // OpenMP keeps this for each thread, and it is on the caller's that threadpoolctl sets it.
  int threads_ = omp_get_max_threads();
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  News news_;
};

}  // namespace parsimony
