// Work on many files at once.
#pragma once

#include <omp.h>

#include <atomic>
#include <exception>
#include <functional>

namespace parsimony {

struct Workers {
  int threads = 0;                                         // 0: OpenMP's default
  std::function<void(int done, int total)> progress = {};  // on the caller's thread; it may throw
};

// Calls work(i) for each i below `count`. The first exception ends the work, and is thrown again.
inline void in_parallel(std::size_t count, const Workers& workers,
                        const std::function<void(int)>& work) {
  const int total = static_cast<int>(count);
  std::atomic<int> done = 0;
  std::atomic<bool> stopped = false;
  std::exception_ptr first;
#pragma omp parallel for schedule(dynamic) \
    num_threads(workers.threads > 0 ? workers.threads : omp_get_max_threads())
  for (int i = 0; i < total; ++i) {
    if (stopped) continue;
    try {
      work(i);
      ++done;
      if (workers.progress && omp_get_thread_num() == 0) workers.progress(done, total);
    } catch (...) {
      if (!stopped.exchange(true)) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
  if (workers.progress) workers.progress(total, total);
}

}  // namespace parsimony
