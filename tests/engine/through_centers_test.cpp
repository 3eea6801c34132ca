#include "engine/training/through_centers.h"

#include "engine/ops/arithmetic.h"
#include "tests/engine/training.h"

namespace parsimony {

TEST_CASE("a classifier reads the nearest centres, and the gradient passes them by", "[device]") {
  Network net("pooled", {.h = 1, .w = 4, .c = 2});
  net.named("input").global_average_pool().dense("fc", {.units = 1});
  classify_through_centers(net, 2);
  Device device = test_device();
  const Model model(device, net);
  model.parameter("input.concepts").upload(std::vector<float>{0, 1, 8, 2});
  model.parameter("fc.weight").upload(std::vector<float>{1, 16});
  const Tensor x(device, net.image(), std::vector<float>{1, 1, 7, 3, -1, 0, 3, 2});
  x.require_gradient();
  Tape tape(device);
  Pass pass{.tape = tape};
  const Tensor logit = model(pass, x);
  CHECK(logit.download() == std::vector<float>{0.75F * 16 + 0.25F * (8 + 2 * 16)});
  tape.backward(ops::sum(tape, logit));
  CHECK(model.parameter("fc.weight").download_gradient() == std::vector<float>{2, 1.25F});
  CHECK(x.download_gradient() == std::vector<float>{0.25F, 4, 0.25F, 4, 0.25F, 4, 0.25F, 4});
  CHECK_ERROR(mean_head_of(tiny_network()), "a mean over positions");
}

}  // namespace parsimony
