// A transformer's fused blocks, against its plain nodes.
#include "engine/network/model.h"
#include "kernels/transformer/attention.h"
#include "kernels/transformer/linear.h"
#include "models/networks.h"
#include "tests/support.h"

namespace parsimony {
namespace {

std::vector<float> logits_in(Tape::Mode mode, const Model& model, int images) {
  const Shape shape = model.network().image().with_batch(images);
  Tape tape(model.device(), mode);
  Pass pass{tape};
  return model(pass, Tensor(model.device(), shape, normal_values(shape.size(), 1))).download();
}

template <class Op>
Index count_of(const std::vector<AnyOperation>& operations) {
  return std::ranges::count_if(operations,
                               [](const AnyOperation& one) { return one.as<Op>() != nullptr; });
}

}  // namespace

TEST_CASE("shortcuts give what the nodes give, whatever the batch, and bytes nearly do") {
  Device device(DeviceChoice::cpu);
  Model model(device, dinov2_small({1, 28, 42, 3}, 8));
  model.initialize(0);
  // Were the biases and scales all alike, one could stand in for another.
  for (std::uint64_t seed = 0; const Tensor& parameter : model.parameters()) {
    if (parameter.shape().n == 1 && parameter.shape().w == 1)
      parameter.upload(normal_values(parameter.size(), ++seed, 0.5F));
  }
  const std::vector<float> by_nodes = logits_in(Tape::Mode::training, model, 3),
                           fused = logits_in(Tape::Mode::inference, model, 3);
  CHECK(fused != by_nodes);
  CHECK(relative_error(fused, by_nodes) < 1e-5);
  CHECK(logits_in(Tape::Mode::inference, model, 1) ==
        std::vector(fused.begin(), fused.begin() + 8));

  model.freeze_through(model.network().feature_layer());
  model.use_bytes(true);
  const std::vector<float> in_bytes = logits_in(Tape::Mode::inference, model, 3);
  CHECK(relative_error(in_bytes, fused) > 1e-5);
  CHECK(relative_error(in_bytes, fused) < 1e-3);
  CHECK(logits_in(Tape::Mode::training, model, 1) ==
        std::vector(in_bytes.begin(), in_bytes.begin() + 8));
}

TEST_CASE("a shortcut is taken only where nothing is looked at or trained") {
  std::vector<AnyOperation> operations;
  Device counter(open_counting_backend(operations));
  Model model(counter, dinov2_small({1, 28, 28, 3}, 2));
  logits_in(Tape::Mode::training, model, 1);
  CHECK(count_of<FusedLinear>(std::exchange(operations, {})) == 0);

  logits_in(Tape::Mode::inference, model, 1);
  CHECK((count_of<Attend>(operations) == 11 && count_of<AttendOnce>(operations) == 1));
  operations.clear();
  Tape tape(counter, Tape::Mode::inference);
  Pass watching{
      .tape = tape,
      .observe = [](int, const Tensor&) {},
      .observed = [&](int layer) { return layer == model.network().find_layer("tokens"); }};
  model(watching, Tensor(counter, model.network().image()));
  CHECK((count_of<Attend>(operations) == 12 && count_of<FusedLinear>(operations) == 72));

  model.freeze_through(model.network().find_layer("block10"));
  model.use_bytes(true);
  for (const Tape::Mode mode : {Tape::Mode::training, Tape::Mode::inference}) {
    operations.clear();
    logits_in(mode, model, 1);
    CHECK(count_of<ByteLinear>(operations) == 60);
    CHECK(count_of<FusedLinear>(operations) == (mode == Tape::Mode::training ? 0 : 12));
  }
}

}  // namespace parsimony
