#include "workflows/naming/guess_names.h"
namespace parsimony {
NameGuesser::NameGuesser(std::vector<ClassName> names, const std::string& weights, Device& device,
                         const DeviceSettings& settings)
    : names_(std::move(names)), device_(device), model_(weights, device, settings) {}
void NameGuesser::guess(const Points&, const std::vector<int>&, std::uint64_t, Grouping&) {
  throw Error("not yet");
}
double most_flops_for_names(Index) { return 0; }
}  // namespace parsimony
