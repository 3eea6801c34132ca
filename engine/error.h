// The engine reports every failure as an exception whose message is meant for the user.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace parsimony {

class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A mistake in what was asked for, as opposed to a failure on the way. A program exits with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

// A job's progress callback has asked it to stop.
class Stopped : public Error {
 public:
  using Error::Error;
};

// A GPU was asked for, and there is none: as opposed to one that fails.
class MissingGpu : public Error {
 public:
  using Error::Error;
};

// The loss or a parameter is no longer finite.
class Diverged : public Error {
 public:
  using Error::Error;
};

// A streamed image could not be loaded. The training state is as it was before.
class UnreadableImage : public Error {
 public:
  using Error::Error;
};

// A replay cannot run, and has done nothing.
class StaleCapture : public Error {
 public:
  using Error::Error;
};

}  // namespace parsimony
