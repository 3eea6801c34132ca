// The PyTorch package's CUDA glue, with a back end standing in for PyTorch.
#include "python/bridge.h"

#include "tests/cases/cases.h"
#include "tests/support.h"

namespace parsimony {

TEMPLATE_TEST_CASE("a borrowed stream gives the loss inside a capture, with borrowed memory",
                   "[emulator]", float, Bf16) {
  // Channels-last maps' positions, then contiguous maps' positions and channels.
  const Rows rows = GENERATE(Rows{210, 20}, Rows{210, 20, 35}, Rows{512, 80, 256}, Rows{120, 35});
  Device framework =
             unchecked_gpu({.precision = is_bf16<TestType> ? Precision::bf16 : Precision::tf32,
                            .disabled = FastPaths().set()}),
         oracle(open_reference_backend());
  const Case make = cases::cluster_loss({rows, 7});
  Operands actual(framework), expected(oracle, framework);
  const auto loss = make.as<ClusterLossOf<TestType>>(actual);
  oracle.run(make(expected));

  const Buffer<std::byte> memory(framework, 1 << 20);
  std::size_t lent = 0;
  const Borrowed from{{.precision = GENERATE(Precision::fp32, Precision::tf32), .checked = false},
                      true,
                      framework.backend().native_stream(),
                      [&](std::size_t bytes) {
                        return memory.data() +
                               std::exchange(lent, lent + round_up<std::size_t>(bytes, 512));
                      }};
  framework.capture([&] { run_on_gpu(from, {loss.assign, loss.update, loss.pull}); })();
  CHECK(lent > 0);
  CHECK(actual.difference_from(expected, tolerance_of(Precision::fp32)) == "");
}

}  // namespace parsimony
