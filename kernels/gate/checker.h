// The process in which kernels are tried. After a kernel's bad address, CUDA fails every call until
// the process ends, so the one that holds the user's work must never be the first to run a kernel.
//
// The checker is the same program, started again. It reads requests from a socket, and answers each
// with verdicts. It ends after a wrong kernel, and when it has had nothing to do for a while, which
// gives its share of the GPU's memory back.
#pragma once

#include <sys/types.h>

#include "kernels/gate/verdicts.h"

namespace parsimony {

// What starts a checker. While it is empty there is none.
std::vector<std::string>& checker_command();

struct CheckRequest {
  std::string build;
  int gpu;
  Precision precision;
  std::vector<std::string> disabled, dropped;  // for an operation that runs others
  std::string candidate, type, bytes;
};

class Checker {
 public:
  struct Outcome {
    enum class Kind { answered, unable, crashed, stopped };
    Kind kind;
    std::string reason = {};
  };

  Checker() = default;
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  ~Checker();

  // Starts the process if it has to.
  Outcome ask(const CheckRequest& request, const std::function<void(const Verdict&)>& hear);

  // The checker's own side. `check` calls report() as it goes, and throws if it is unable.
  static int serve(const std::function<void(const CheckRequest&)>& check);
  static bool is_this_process();
  static void report(const Verdict& verdict);

 private:
  std::string start();
  Outcome end();

  pid_t process_ = 0, parent_ = 0;
  int socket_ = -1;
};

}  // namespace parsimony
