#include "engine/tuning/plan.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace parsimony {

std::string plan_identity(const Device& device) {
  const std::vector<std::string>& disabled = device.backend().chooser().disabled();
  return device.backend().identity() +
         (disabled.empty() ? "" : fmt::format(", without {}", fmt::join(disabled, " ")));
}

const PlannedKernel* find_in(const KernelPlan& plan, const CandidateList& choices,
                             const std::string& identity) {
  const auto found = std::ranges::find_if(plan, [&](const PlannedKernel& one) {
    return one.operation == choices.operation && one.shape == choices.shape &&
           one.device == identity;
  });
  return found == plan.end() ? nullptr : &*found;
}

void follow(Device& device, const KernelPlan& plan) {
  for (const PlannedKernel& one : plan)
    device.backend().chooser().plan(one.operation, one.shape, one.chosen);
}

std::string plan_to_json(const KernelPlan& plan) {
  auto list = nlohmann::ordered_json::array();
  for (const PlannedKernel& one : plan) {
    list.push_back({{"operation", one.operation},
                    {"shape", one.shape},
                    {"chosen", one.chosen},
                    {"microseconds", one.microseconds}});
    if (!one.dropped.empty()) list.back()["dropped"] = one.dropped;
    list.back()["device"] = one.device;
  }
  return list.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::optional<KernelPlan> plan_from_json(std::string_view text) try {
  KernelPlan plan;
  for (const auto& item : nlohmann::json::parse(text).get<std::vector<nlohmann::json>>()) {
    PlannedKernel& one = plan.emplace_back();
    item.at("operation").get_to(one.operation);
    item.at("shape").get_to(one.shape);
    item.at("chosen").get_to(one.chosen);
    item.at("microseconds").get_to(one.microseconds);
    one.dropped = item.value("dropped", one.dropped);
    one.device = item.value("device", "an unnamed device");
  }
  return plan;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace parsimony
