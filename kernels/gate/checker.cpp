#include "kernels/gate/checker.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <sstream>
#include <utility>

namespace parsimony {
namespace {

constexpr int idle_milliseconds = 10'000;
// Of the processor's time, which passes while CUDA waits for a kernel, and not while a job is
// suspended.
constexpr int most_seconds_of_a_kernel = 300;
constexpr std::string_view done = "done", unable = "unable ";

bool is_checker = false;

void send_message(int socket, const std::string& message) {
  while (send(socket, message.data(), message.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

// Empty once the other process has gone.
std::string receive_message(int socket) {
  std::string message(1 << 16, 0);
  ssize_t size = 0;
  while ((size = recv(socket, message.data(), message.size(), 0)) < 0 && errno == EINTR) {
  }
  return message.substr(0, std::max<ssize_t>(size, 0));
}

std::string to_message(const CheckRequest& request) {
  std::ostringstream out;
  out << request.build << ' ' << request.gpu << ' ' << static_cast<int>(request.precision) << ' '
      << request.candidate << ' ' << request.type << '\n';
  for (const auto* list : {&request.disabled, &request.dropped}) {
    for (const std::string& item : *list) out << item << '\n';
    out << '\n';
  }
  return out.str() + request.bytes;
}

CheckRequest from_message(const std::string& message) {
  std::istringstream in(message);
  CheckRequest request{};
  int precision = 0;
  (in >> request.build >> request.gpu >> precision >> request.candidate >> request.type).ignore();
  request.precision = static_cast<Precision>(precision);
  for (auto* list : {&request.disabled, &request.dropped}) {
    for (std::string item; std::getline(in, item) && !item.empty();) list->push_back(item);
  }
  request.bytes = message.substr(in.tellg());
  return request;
}

}  // namespace

std::vector<std::string>& checker_command() {
  static std::vector<std::string> words;
  return words;
}

// Returns why it could not.
std::string Checker::start() {
  std::vector<char*> words;
  for (std::string& word : checker_command()) words.push_back(word.data());
  if (words.empty()) return "this program cannot start a second process";
  words.push_back(nullptr);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return std::strerror(errno);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  const int error = posix_spawn(&process_, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  parent_ = getpid();
  if (error == 0) socket_ = ends[0];
  if (error != 0) close(ends[0]);
  return error == 0 ? "" : std::strerror(error);
}

Checker::~Checker() {
  if (getpid() == parent_) end();
}

// Only the signals that a process brings on itself speak against a kernel.
Checker::Outcome Checker::end() {
  using Kind = Outcome::Kind;
  if (socket_ < 0) return {Kind::answered};
  shutdown(socket_, SHUT_RDWR);  // a forked worker may hold a copy
  close(std::exchange(socket_, -1));
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFEXITED(status)) {
    if (WEXITSTATUS(status) == 0) return {Kind::answered};
    return {Kind::unable, "it ended with status " + std::to_string(WEXITSTATUS(status))};
  }
  const int signal = WTERMSIG(status);
  if (signal == SIGPROF) return {Kind::crashed, "it does not finish"};
  const bool is_own = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                      signal == SIGFPE || signal == SIGABRT;
  return {is_own ? Kind::crashed : Kind::stopped,
          std::string("it ended its process: ") + strsignal(signal)};
}

Checker::Outcome Checker::ask(const CheckRequest& request,
                              const std::function<void(const Verdict&)>& hear) {
  if (const std::string problem = socket_ < 0 ? start() : ""; !problem.empty())
    return {Outcome::Kind::unable, problem};
  send_message(socket_, to_message(request));
  for (std::string message; !(message = receive_message(socket_)).empty();) {
    if (message == done) return {Outcome::Kind::answered};
    if (message.starts_with(unable)) {
      end();
      return {Outcome::Kind::unable, message.substr(unable.size())};
    }
    if (const std::optional<Verdict> verdict = Verdict::from_line(message)) hear(*verdict);
  }
  return end();
}

bool Checker::is_this_process() { return is_checker; }

void Checker::report(const Verdict& verdict) {
  send_message(STDIN_FILENO, verdict.line());
  if (verdict.kind == Verdict::Kind::wrong) _exit(0);  // that kernel may have spoiled any memory
  const itimerval limit{{}, {most_seconds_of_a_kernel, 0}};
  if (verdict.kind == Verdict::Kind::running) setitimer(ITIMER_PROF, &limit, nullptr);
}

int Checker::serve(const std::function<void(const CheckRequest&)>& check) {
  is_checker = true;
  // A signal to the whole job is for the program to act on, which may need more checks as it saves.
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) std::signal(signal, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (pollfd requests{STDIN_FILENO, POLLIN, 0}; poll(&requests, 1, idle_milliseconds) > 0;) {
    const std::string message = receive_message(STDIN_FILENO);
    if (message.empty()) break;
    try {
      check(from_message(message));
    } catch (const std::exception& error) {
      send_message(STDIN_FILENO, std::string(unable) + error.what());
      break;
    }
    const itimerval never{};
    setitimer(ITIMER_PROF, &never, nullptr);
    send_message(STDIN_FILENO, std::string(done));
  }
  return 0;
}

}  // namespace parsimony
