// What is kept for earlier releases.
#include "engine/ops/arithmetic.h"
#include "engine/ops/losses.h"
#include "tests/engine/training.h"

namespace parsimony {

TEST_CASE("a stage written as host loops trains like the same in operations", "[device]") {
  const auto trained = [](const Network::Forward& triple) {
    Network net("host", {.h = 3, .w = 3, .c = 2});
    net.dense("fc1", {.units = 6}).then("triple", triple).dense("fc2", {.units = 4});
    Device device = test_device();
    return Training(device, net, {.batch = 5, .schedule = {0.1}})
        .after(5)
        .tensors.at("fc1.weight")
        .floats();
  };
  const Network::Forward on_host = [](Pass& pass, const Tensor& x) {
    Tensor y(pass.tape.device(), x.shape());
    for (Index i = 0; i < x.size(); ++i) y.data()[i] = 3 * x.data()[i];
    pass.tape.record(y, [x, &tape = pass.tape](const float* dy) {
      tape.contribute(x, [&](float* dx) {
        for (Index i = 0; i < x.size(); ++i) dx[i] = 3 * dy[i];
      });
    });
    return y;
  };
  CHECK(relative_error(trained(on_host), trained([](Pass& pass, const Tensor& x) {
                         return ops::scale(pass.tape, x, 3);
                       })) < 1e-5);
}

TEST_CASE("a regulariser that attaches its own terms still does") {
  struct Attaching : Regularizer {
    float* value = nullptr;
    bool wants(int layer) const override { return layer == 2; }
    void attach(Tape& tape, int, const Tensor& y, std::optional<ClusterLoss>*) override {
      ops::decov(tape, y, 2, value);
    }
  };
  Device device(DeviceChoice::cpu);
  Model model(device, tiny_network());
  model.initialize(0);
  const Shape shape = model.network().image().with_batch(4);
  const Buffer<float> value(device, 1);
  Attaching attaching;
  attaching.value = value.data();
  Tape tape(device);
  Pass pass{.tape = tape, .regularizers = {&attaching}};
  model(pass, Tensor(device, shape, normal_values(shape.size(), 1)));
  tape.backward();
  CHECK(value.download()[0] > 0);
  CHECK(model.parameter("fc1.weight").gradient());
  CHECK(!model.parameter("fc2.weight").gradient());
}

TEST_CASE("no loss waits on a tensor, and leaving one there is refused") {
  Device device(DeviceChoice::cpu);
  const Tensor y(device, {});
  CHECK(!std::exchange(y.pending_cluster_loss(), std::nullopt));
  CHECK_ERROR(y.pending_cluster_loss() = ClusterLoss{}, "ops::cluster");
}

}  // namespace parsimony
