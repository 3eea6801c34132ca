// An operation that a device can run in several ways lists them as candidates, best first. The last
// is the general one, which applies to every shape.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernels/common.h"
#include "kernels/options.h"

// A build without CUDA makes this an empty list, in kernels/absent/cuda.cpp.
#ifndef PARSIMONY_CUDA_LIST
#define PARSIMONY_CUDA_LIST ;
#endif

// Beside its list, such an operation has a name for its shape.
// NOLINTBEGIN(bugprone-macro-parentheses): `body` is no expression
#define PARSIMONY_CANDIDATES(Op, device, body)              \
  namespace device {                                        \
  Candidates<Op> candidates(const Context&, const Op&) body \
  }                                                         \
  std::string shape_of(const Op& op);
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

// A candidate that is only `possible` runs if a plan names it, or if all the preferred are dropped.
enum class Fit { no, possible, preferred };

inline Fit fit_if(bool applies, bool preferred = true) {
  return !applies ? Fit::no : preferred ? Fit::preferred : Fit::possible;
}

template <class Context, class Op>
struct Candidate {
  std::string name;  // up to its first hyphen, that is its family
  std::function<Fit(Context&, const Op&)> fit;
  std::function<void(Context&, const Op&)> run;
  // If it is never preferred, the rule need not ask for its fit, which may be slow to find.
  bool by_rule = true;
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
struct CandidateList {
  struct Entry {
    std::string name;
    std::function<Fit()> fit;
    bool by_rule = true;
  };

  std::string operation, shape;
  std::vector<Entry> list;
  std::function<void(std::size_t)> run = {};

  template <class Context, class Op>
  static CandidateList of(Context& context, const Op& op) {
    const auto all = std::make_shared<std::vector<Candidate<Context, Op>>>(candidates(context, op));
    CandidateList choices{name_of(op), shape_of(op), {}};
    for (const Candidate<Context, Op>& one : *all)
      choices.list.push_back(
          {one.name, std::bind_front(one.fit, std::ref(context), op), one.by_rule});
    choices.run = [all, &context, op](std::size_t i) { (*all)[i].run(context, op); };
    return choices;
  }

  // list.size() if there is none of that name.
  std::size_t position_of(const std::string& name) const;
  // The two scopes in which a candidate can be dropped. General kernels share nothing but their
  // name, so each is a family of its own.
  std::string whole_family(std::size_t i) const;
  std::string at_this_shape(std::size_t i) const;
};

// Scopes, each with the warning that explains it.
using Dropped = std::map<std::string, std::string>;

class Chooser {
 public:
  explicit Chooser(const BackendOptions& options = {});

  // The planned candidate if it applies, and otherwise the first preferred one. It is list.size()
  // if all that apply have been dropped.
  std::size_t choose(const CandidateList& choices) const;
  // Its name, which is then "cpu".
  std::string chosen(const CandidateList& choices) const;
  // False too for one that is disabled or dropped.
  bool applies(const CandidateList& choices, const std::string& name) const;
  std::vector<std::string> applicable(const CandidateList& choices) const;

  // An empty name leaves the choice to the rule again.
  void plan(const std::string& operation, const std::string& shape, const std::string& name) {
    plan_[{operation, shape}] = name;
    ++revision_;
  }
  void drop(Dropped dropped) { dropped_ = std::move(dropped); }
  const Dropped& dropped() const { return dropped_; }
  // Empty unless that candidate has been dropped.
  std::string why_dropped(const CandidateList& choices, std::size_t i) const;
  // Changes with the choices, so that a recorded step can tell.
  Index revision() const { return revision_ + std::ssize(dropped_); }
  const std::vector<std::string>& disabled() const { return disabled_; }

 private:
  Fit fit_of(const CandidateList& choices, std::size_t i) const;

  std::vector<std::string> disabled_;  // families
  std::map<std::pair<std::string, std::string>, std::string> plan_;
  Dropped dropped_;
  Index revision_ = 0;
};

namespace cpu {
// The body of `run`, for an operation with candidates. CUDA's is in its context.h.
template <class CpuContext, class Op>
void run_chosen(CpuContext& context, const Op& op) {
  const CandidateList choices = CandidateList::of(context, op);
  choices.run(context.chooser.choose(choices));
}
}  // namespace cpu

}  // namespace parsimony
