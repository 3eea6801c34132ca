#include "kernels/candidates.h"

#include <set>

namespace parsimony {

std::string family_of(const std::string& candidate) {
  return candidate.substr(0, candidate.find('-'));
}

bool is_from_library(const std::string& candidate) {
  return family_of(candidate) == "cublas" || family_of(candidate) == "cudnn";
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

Fit Chooser::fit_of(const Offers& offers, std::size_t i) const {
  if (i + 1 == offers.list.size()) return Fit::preferred;
  const Offers::Offer& offer = offers.list[i];
  return std::ranges::count(disabled_, family_of(offer.name)) > 0 ? Fit::no : offer.fit();
}

static std::size_t position_of(const Offers& offers, const std::string& name) {
  return std::ranges::find(offers.list, name, &Offers::Offer::name) - offers.list.begin();
}

bool Chooser::applies(const Offers& offers, const std::string& name) const {
  const std::size_t i = position_of(offers, name);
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
    return position_of(offers, planned->second);
  std::size_t i = 0;
  while (fit_of(offers, i) != Fit::preferred) ++i;
  return i;
}

}  // namespace parsimony
