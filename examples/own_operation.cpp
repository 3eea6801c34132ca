// An activation that the engine lacks, y = x / (1 + |x|), on the CPU and in CUDA.
#include "datasets/dataset.h"
#include "engine/training/evaluate.h"
#include "engine/training/trainer.h"
#ifdef WITH_CUDA
#include "kernels/cuda/launch.cuh"
#endif

using namespace parsimony;

// out = softsign(x) or, given dy, the gradient of x.
struct Softsign {
  Index count;
  const float *x, *dy;
  float* out;

  PARSIMONY_HD void at(Index i) const {
    const float share = 1 / (1 + fabsf(x[i]));
    out[i] = dy ? dy[i] * share * share : x[i] * share;
  }
};

#ifdef WITH_CUDA
__global__ void softsign_kernel(Softsign op) {
  for (Index i = cuda::first_item(); i < op.count; i += cuda::item_stride()) op.at(i);
}
#endif

// The access lets a GPU run other work beside it. The functions are kept for the replay.
AnyOperation as_operation(Softsign op) {
  AnyOperation operation{
      "Softsign", Access().reads(op.x, op.count).reads(op.dy, op.count).writes(op.out, op.count)};
  operation.cpu = [op](cpu::Context&) {
    for (Index i = 0; i < op.count; ++i) op.at(i);
  };
#ifdef WITH_CUDA
  operation.cuda = [op](cuda::Context& context) {
    cuda::launch(context, softsign_kernel, {dim3(cuda::blocks_for(context, op.count))}, op);
  };
#endif
  return operation;
}

Tensor softsign(Tape& tape, const Tensor& x) {
  Tensor y(tape.device(), x.shape());
  tape.run(as_operation({x.size(), x.data(), nullptr, y.data()}));
  tape.record({x}, y, [x, &tape](const float* dy) {
    tape.contribute(x, [&](float* dx) { tape.run(as_operation({x.size(), x.data(), dy, dx})); });
  });
  return y;
}

int main() try {
  const Dataset data = embedded_dataset({.image_size = 8});
  const Shape image{.h = 8, .w = 8};
  int calls = 0;
  Network network("softsign", image);
  network.dense("hidden", {.units = 32});
  network.apply(
      {"softsign", [&](const Call& call) { return ++calls, softsign(call.tape, call.inputs[0]); }});
  network.dense("output", {.units = 10});

  Device device;
  Model model(device, network);
  model.initialize(/*seed=*/0);
  const ImageSet train(device, image, data.train.pixels, data.train.labels, {.mean = {70}}),
      test(device, image, data.test.pixels, data.test.labels, {.mean = {70}});
  Trainer trainer(model, train, {.batch = 32, .schedule = {0.02}, .update = Update::adamw});
  for (int step = 0; step < 150; ++step) trainer.step();
  fmt::print("150 steps on {} called our function {} times\n", device.backend().kind(), calls);
  const double accuracy = evaluate(model, test).accuracy;
  fmt::print("test accuracy: {:.1f}%\n", accuracy);
  return accuracy > 65 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
