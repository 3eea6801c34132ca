#include "kernels/candidates.h"

#include <set>

namespace parsimony {

std::string family_of(const std::string& candidate) {
  return candidate.substr(0, candidate.find('-'));
}

bool is_from_library(const std::string& candidate) {
  return family_of(candidate) == "cublas" || family_of(candidate) == "cudnn";
}

std::size_t CandidateList::position_of(const std::string& name) const {
  return std::ranges::find(list, name, &Entry::name) - list.begin();
}

std::string CandidateList::whole_family(std::size_t i) const {
  return list[i].name == "general" ? operation + " general" : family_of(list[i].name);
}

std::string CandidateList::at_this_shape(std::size_t i) const {
  return operation + " " + list[i].name + " " + shape;
}

Chooser::Chooser(const BackendOptions& options) {
  std::set<std::string> families(options.disabled_families.begin(),
                                 options.disabled_families.end());
  for (std::size_t i = 0; i < fast_path_names.size(); ++i) {
    if (options.disabled[i]) families.insert(fast_path_names[i]);
  }
  if (options.conv == ConvProvider::gemm) families.insert({"winograd", "direct", "cudnn"});
  if (options.own_kernels) families.insert({"cublas", "cudnn"});
  disabled_.assign(families.begin(), families.end());
}

std::string Chooser::why_dropped(const CandidateList& choices, std::size_t i) const {
  if (dropped_.empty()) return "";
  for (const std::string& scope : {choices.whole_family(i), choices.at_this_shape(i)}) {
    if (const auto found = dropped_.find(scope); found != dropped_.end()) return found->second;
  }
  return "";
}

Fit Chooser::fit_of(const CandidateList& choices, std::size_t i) const {
  if (!why_dropped(choices, i).empty()) return Fit::no;
  if (i + 1 == choices.list.size()) return Fit::preferred;
  const CandidateList::Entry& entry = choices.list[i];
  return std::ranges::count(disabled_, family_of(entry.name)) > 0 ? Fit::no : entry.fit();
}

bool Chooser::applies(const CandidateList& choices, const std::string& name) const {
  const std::size_t i = choices.position_of(name);
  return i < choices.list.size() && fit_of(choices, i) != Fit::no;
}

std::vector<std::string> Chooser::applicable(const CandidateList& choices) const {
  std::vector<std::string> names;
  for (const CandidateList::Entry& entry : choices.list) {
    if (applies(choices, entry.name)) names.push_back(entry.name);
  }
  return names;
}

std::size_t Chooser::choose(const CandidateList& choices) const {
  const auto planned = plan_.find({choices.operation, choices.shape});
  if (planned != plan_.end() && applies(choices, planned->second))
    return choices.position_of(planned->second);
  for (std::size_t i = 0; i < choices.list.size(); ++i) {
    if (choices.list[i].by_rule && fit_of(choices, i) == Fit::preferred) return i;
  }
  std::size_t i = 0;
  while (i < choices.list.size() && fit_of(choices, i) == Fit::no) ++i;
  return i;
}

std::string Chooser::chosen(const CandidateList& choices) const {
  const std::size_t i = choose(choices);
  return i < choices.list.size() ? choices.list[i].name : "cpu";
}

}  // namespace parsimony
