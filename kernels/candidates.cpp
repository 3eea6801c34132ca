#include "kernels/candidates.h"

#include <set>

namespace parsimony {

std::string family_of(const std::string& candidate) {
  return candidate.substr(0, candidate.find('-'));
}

bool is_from_library(const std::string& candidate) {
  return family_of(candidate) == "cublas" || family_of(candidate) == "cudnn";
}

std::size_t Offers::position_of(const std::string& name) const {
  return std::ranges::find(list, name, &Offer::name) - list.begin();
}

std::string Offers::whole_family(std::size_t i) const {
  return list[i].name == "general" ? operation + " general" : family_of(list[i].name);
}

std::string Offers::at_this_shape(std::size_t i) const {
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

std::string Chooser::why_dropped(const Offers& offers, std::size_t i) const {
  if (dropped_.empty()) return "";
  for (const std::string& scope : {offers.whole_family(i), offers.at_this_shape(i)}) {
    if (const auto found = dropped_.find(scope); found != dropped_.end()) return found->second;
  }
  return "";
}

Fit Chooser::fit_of(const Offers& offers, std::size_t i) const {
  if (!why_dropped(offers, i).empty()) return Fit::no;
  if (i + 1 == offers.list.size()) return Fit::preferred;
  const Offers::Offer& offer = offers.list[i];
  return std::ranges::count(disabled_, family_of(offer.name)) > 0 ? Fit::no : offer.fit();
}

bool Chooser::applies(const Offers& offers, const std::string& name) const {
  const std::size_t i = offers.position_of(name);
  return i < offers.list.size() && fit_of(offers, i) != Fit::no;
}

std::vector<std::string> Chooser::applicable(const Offers& offers) const {
  std::vector<std::string> names;
  for (const Offers::Offer& offer : offers.list) {
    if (applies(offers, offer.name)) names.push_back(offer.name);
  }
  return names;
}

std::size_t Chooser::choose(const Offers& offers) const {
  const auto planned = plan_.find({offers.operation, offers.shape});
  if (planned != plan_.end() && applies(offers, planned->second))
    return offers.position_of(planned->second);
  for (std::size_t i = 0; i < offers.list.size(); ++i) {
    if (offers.list[i].by_rule && fit_of(offers, i) == Fit::preferred) return i;
  }
  std::size_t i = 0;
  while (i < offers.list.size() && fit_of(offers, i) == Fit::no) ++i;
  return i;
}

std::string Chooser::chosen(const Offers& offers) const {
  const std::size_t i = choose(offers);
  return i < offers.list.size() ? offers.list[i].name : "cpu";
}

}  // namespace parsimony
