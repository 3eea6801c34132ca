// A residual network with batch normalisation, a loss of our own, and our own training loop.
//
// usage: residual STEPS CHECKPOINT      It goes on from the checkpoint, if there is one.
#include "datasets/dataset.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/losses.h"
#include "engine/training/checkpoint.h"

using namespace parsimony;

Network residual_network(Shape image) {
  const ConvLayer wide{.filters = 16, .kernel = 3, .pad = 1, .deviation = 0.1F, .has_bias = false};
  Network net("residual", image);
  net.conv("stem", {.filters = 16, .kernel = 4, .stride = 4, .deviation = 0.2F}).relu();
  const NodeId input = net.last();
  net.conv("conv1", wide).batch_norm("bn1").relu();
  net.conv("conv2", wide).batch_norm("bn2").add(input).relu().named("block");
  net.global_average_pool().dense("fc", {.units = 10, .deviation = 0.3F});
  return net;
}

// Cross-entropy, and a penalty on large logits.
Tensor our_loss(Tape& tape, const Tensor& logits, const int* labels) {
  const Tensor size = ops::mean(tape, ops::multiply(tape, logits, logits));
  return ops::add(tape, ops::cross_entropy(tape, logits, labels), ops::scale(tape, size, 0.01F));
}

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: residual STEPS CHECKPOINT");
  const Images data = embedded_dataset().train;
  const Shape image{.h = data.height, .w = data.width, .c = data.channels};
  constexpr int batch_size = 32;

  Device device(DeviceChoice::automatic, {.precision = Precision::fp32});
  const ImageSet images(device, image, data.pixels, data.labels, {});
  Model model(device, residual_network(image));
  model.initialize(/*seed=*/0);

  TrainingState state = TrainingState::of(model);
  const BatchSource batches(images, state, {.size = batch_size, .shuffle = false});
  ClusterRegularizer clustering(
      model, state, batch_size,
      clustering_of(model.network(), {{"block", ClusterMode::spatial, 0.5F}}, {.k = 8}));
  const Optimizer optimizer(model, state,
                            {.update = Update::nesterov,
                             .schedule = {.rate = 0.1, .warm_up = 3, .cosine_steps = 600},
                             .weight_decay = 1e-3F});
  const Regularizers regularizers = {&clustering};
  if (std::filesystem::exists(argv[2]))
    restore_checkpoint(model, state, regularizers, read_safetensors(argv[2]));

  ReplayedStep step(model, state, [&] {
    Tape tape(device);
    Pass pass{.tape = tape, .regularizers = regularizers};
    const Batch batch = batches.next();
    const Tensor loss = our_loss(tape, model(pass, batch.x), batch.labels);
    state.log(tape, 0, loss);
    tape.backward(loss);
    optimizer.step();
  });
  for (int left = std::stoi(argv[1]); left > 0; --left) {
    step(clustering.reseeds());
    if (left % 100 == 1)
      fmt::print("step {} on {}: loss {:.6f}\n", state.steps_done, device.backend().kind(),
                 state.take_means()[0]);
  }
  write_safetensors(argv[2], make_checkpoint(model, state, regularizers));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
