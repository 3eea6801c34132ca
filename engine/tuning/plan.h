// Which candidate runs each operation and shape, and the measurements behind that.
#pragma once

#include <map>

#include "engine/device.h"

namespace parsimony {

struct PlannedKernel {
  std::string operation, shape, chosen;
  std::map<std::string, double> microseconds;  // by candidate
  std::map<std::string, std::string> dropped;  // candidates, and what was wrong with them
  std::string device;                          // as plan_identity gives it
};
using KernelPlan = std::vector<PlannedKernel>;

// The hardware, its libraries, and the options that change which candidates there are.
std::string plan_identity(const Device& device);

// Null if the plan has no such entry.
const PlannedKernel* find_in(const KernelPlan& plan, const CandidateList& choices,
                             const std::string& identity);

// From now on the device runs the plan's choices.
void follow(Device& device, const KernelPlan& plan);

std::string plan_to_json(const KernelPlan& plan);
// Nothing if the text is not a plan.
std::optional<KernelPlan> plan_from_json(std::string_view text);

}  // namespace parsimony
