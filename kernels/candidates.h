// An operation that a device can run in several ways lists them as candidates, best first. The last
// is the general one: it always applies, and the others are checked against it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kernels/common.h"
#include "kernels/options.h"

// A build without CUDA makes this an empty list, in kernels/absent/cuda.cpp.
#ifndef PARSIMONY_CUDA_LIST
#define PARSIMONY_CUDA_LIST ;
#endif

// Beside its list, such an operation has a name for its shape, and can be put on made-up arrays.
// NOLINTBEGIN(bugprone-macro-parentheses): `body` is no expression
#define PARSIMONY_CANDIDATES(Op, device, body)              \
  namespace device {                                        \
  Candidates<Op> candidates(const Context&, const Op&) body \
  }                                                         \
  std::string shape_of(const Op& op);                       \
  Op on_trial(Trial& trial, const Op& op);
#define PARSIMONY_TYPED_CANDIDATES(Op, device, body) \
  PARSIMONY_CANDIDATES(Op, device, body) PARSIMONY_CANDIDATES(Op##Of<Bf16>, device, body)

// Defines a typed operation on a device by its list, which is a function template.
#define PARSIMONY_CHOOSE_AMONG(Op, list)                                         \
  Candidates<Op> candidates(const Context&, const Op&) { return list<float>(); } \
  Candidates<Op##Of<Bf16>> candidates(const Context&, const Op##Of<Bf16>&) { return list<Bf16>(); }
// NOLINTEND(bugprone-macro-parentheses)
#define PARSIMONY_CPU_CANDIDATES(Op) PARSIMONY_TYPED_CANDIDATES(Op, cpu, ;)
#define PARSIMONY_CUDA_CANDIDATES(Op) PARSIMONY_TYPED_CANDIDATES(Op, cuda, PARSIMONY_CUDA_LIST)

namespace parsimony {

class Trial;

// A candidate that is only `possible` runs if a plan names it.
enum class Fit { no, possible, preferred };

inline Fit fit_if(bool applies, bool preferred = true) {
  return !applies ? Fit::no : preferred ? Fit::preferred : Fit::possible;
}

template <class Context, class Op>
struct Candidate {
  std::string name;  // up to its first hyphen, that is its family
  std::function<Fit(Context&, const Op&)> fit;
  std::function<void(Context&, const Op&)> run;
};

inline constexpr auto always = [](const auto&...) { return Fit::preferred; };

namespace cpu {
template <class Op>
using Candidates = std::vector<Candidate<Context, Op>>;
}
namespace cuda {
template <class Op>
using Candidates = std::vector<Candidate<Context, Op>>;
}

std::string family_of(const std::string& candidate);
// Whether it is cuBLAS's or cuDNN's.
bool is_from_library(const std::string& candidate);

// One operation's candidates, without their types. A fit is asked for only when it matters, since
// cuDNN takes a while to answer.
struct Offers {
  struct Offer {
    std::string name;
    std::function<Fit()> fit;
  };

  std::string operation, shape;
  std::vector<Offer> list;

  template <class Context, class Op>
  static Offers of(Context& context, const Op& op) {
    Offers offers{name_of(op), shape_of(op), {}};
    for (const Candidate<Context, Op>& one : candidates(context, op))
      offers.list.push_back({one.name, std::bind_front(one.fit, std::ref(context), op)});
    return offers;
  }
};

class Chooser {
 public:
  explicit Chooser(const BackendOptions& options = {});

  // The planned candidate if it applies, and otherwise the first preferred one.
  std::size_t choose(const Offers& offers) const;
  // False too for one whose family is disabled.
  bool applies(const Offers& offers, const std::string& name) const;
  std::vector<std::string> applicable(const Offers& offers) const;

  // An empty name leaves the choice to the rule again.
  void plan(const std::string& operation, const std::string& shape, const std::string& name) {
    plan_[{operation, shape}] = name;
    ++revision_;
  }
  // Changes with the plan, so that a recorded step can tell.
  Index revision() const { return revision_; }
  const std::vector<std::string>& disabled() const { return disabled_; }

 private:
  Fit fit_of(const Offers& offers, std::size_t i) const;

  std::vector<std::string> disabled_;  // families
  std::map<std::pair<std::string, std::string>, std::string> plan_;
  Index revision_ = 0;
};

// The body of `run`, for an operation with candidates.
template <class Context, class Op>
void run_chosen(Context& context, const Op& op) {
  candidates(context, op)[context.chooser.choose(Offers::of(context, op))].run(context, op);
}

}  // namespace parsimony
