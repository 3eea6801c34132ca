// The benchmarks' own CUDA kernels.
#include "benchmarks/cuda/ladder.h"

#include "benchmarks/cuda/unfused.h"
#include "tests/cases/cases.h"
#include "tests/support.h"

namespace parsimony {

TEST_CASE("each rung of the ladder, and the unfused peer, matches the reference", "[ladder]") {
  const cases::Clustering clustering = GENERATE(
      values<cases::Clustering>({{{150, 32}, 100}, {{9, 301}, 140, 3}, {{72, 45, 24}, 7}}));
  const Precision precision = GENERATE(from_range(test_precisions()));
  const auto difference = [&](const Case& make, const auto& run) {
    Device oracle(open_reference_backend()), device = test_device({.precision = precision});
    Operands expected(oracle), actual(device);
    oracle.run(make(expected));
    run(cuda::context_of(device.backend()), make(actual));
    return actual.difference_from(expected, tolerance_of(precision));
  };
  for (const cuda::Rung& rung : cuda::ladder()) {
    CAPTURE(rung.name);
    CHECK(
        difference(cases::assign(clustering), [&](cuda::Context& context, const AnyOperation& op) {
          rung.run(context, *op.as<Assign>());
        }) == "");
  }
  for (const cuda::AttentionRung& rung : cuda::attention_ladder()) {
    CAPTURE(rung.name);
    CHECK(difference(cases::attend({2, clustering.k / 4, 2, 40}),
                     [&](cuda::Context& context, const AnyOperation& op) {
                       rung.run(context, *op.as<Attend>());
                     }) == "");
  }
  CHECK(difference(cases::cluster_loss(clustering),
                   [](cuda::Context& context, const AnyOperation& op) {
                     cuda::run_unfused(context, *op.as<ClusterLoss>());
                   }) == "");
}

}  // namespace parsimony
