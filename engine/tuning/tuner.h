// Finds the fastest right candidate for each of a step's operations, on the device at hand.
#pragma once

#include "engine/tuning/plan_cache.h"

namespace parsimony {

// What work(a device) would run. Nothing is computed, and the operations' arrays are only
// addresses.
std::vector<AnyOperation> operations_of(const std::function<void(Device&)>& work,
                                        Precision precision = Precision::fp32);

struct TuningOptions {
  KernelPlan known = {};  // comes before the cache, where it was made on such a device
  std::filesystem::path cache = user_cache();
  // A device like the tuned one to measure on, so that the losers' scratch memory goes with it.
  Device* trials = nullptr;
  // Called before each measurement and after the last, so never if none is needed. It may throw.
  std::function<void(int done, int total)> progress = {};
  std::function<void(const std::string&)> warn = {};  // by default to stderr
};

// The device follows the plan from now on. An operation with one candidate has no entry.
KernelPlan tune(Device& device, std::span<const AnyOperation> operations,
                const TuningOptions& options = {});

// How long the operations spend in cuBLAS and cuDNN. What the plan does not say is measured.
double seconds_in_libraries(Device& device, std::span<const AnyOperation> operations,
                            const KernelPlan& plan);

}  // namespace parsimony
