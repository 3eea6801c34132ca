// What the PyTorch package does on a GPU, with a back end in PyTorch's place: it seeds centres and
// takes the loss on a borrowed stream, behind a checker that borrows one too. It fails unless the
// results are the reference's.
#include <fmt/format.h>

#include "kernels/gate/checker.h"
#include "python/bridge.h"
#include "tests/cases/cases.h"

int main(int argc, char**) {
  using namespace parsimony;
  if (argc > 1) return serve_borrowed_checks();
  checker_command() = {"/proc/self/exe", "serve"};

  Device framework(DeviceChoice::cuda, {.checked = false}), oracle(open_reference_backend());
  std::vector<Buffer<std::byte>> lent;
  const Borrowed from{{}, true, framework.backend().native_stream(), [&](std::size_t bytes) {
                        return lent.emplace_back(framework, bytes).data();
                      }};
  const Rows rows{210, 20};
  const Case seeding = cases::seed_centers(rows, std::vector(7, true)),
             loss = cases::cluster_loss({rows, 7});
  Operands seeds(framework), stages(framework), right_seeds(oracle), right_stages(oracle);
  const auto all = loss.as<ClusterLoss>(stages);
  run_on_gpu(from, {seeding.as<SeedCenters>(seeds), all.assign, all.update, all.pull});
  oracle.run(seeding(right_seeds));
  oracle.run(loss(right_stages));
  const double tolerance = tolerance_of(Precision::fp32);
  const std::string difference = seeds.difference_from(right_seeds, tolerance) +
                                 stages.difference_from(right_stages, tolerance);
  fmt::print("{}\n", difference.empty() ? "right" : difference);
  return difference.empty() ? 0 : 1;
}
