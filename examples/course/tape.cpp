// Chapter 1 of docs/course: fits a line to four points, with gradients from the tape.
#include "engine/ops/arithmetic.h"

using namespace parsimony;

// The mean squared error of the line w x + b.
Tensor line_loss(Tape& tape, const Tensor& x, const Tensor& y, const Tensor& w, const Tensor& b) {
  const Tensor product = ops::multiply(tape, x, w);
  const Tensor guess = ops::add(tape, product, b);
  const Tensor error = ops::subtract(tape, guess, y);
  const Tensor square = ops::multiply(tape, error, error);
  return ops::mean(tape, square);
}

int main() {
  Device device(DeviceChoice::cpu);
  const Tensor x(device, {.n = 4}, std::vector<float>{0, 1, 2, 3});
  const Tensor y(device, {.n = 4}, std::vector<float>{1, 3, 5, 7});
  const Tensor w(device, {.n = 1}, std::vector<float>{1});
  const Tensor b(device, {.n = 1}, std::vector<float>{0});
  w.require_gradient();
  b.require_gradient();

  constexpr float learning_rate = 0.05F;
  fmt::print("step       w       b    loss    dL/dw    dL/db\n");
  for (int step = 0; step <= 300; ++step) {
    Tape tape(device);
    const Tensor loss = line_loss(tape, x, y, w, b);
    tape.backward(loss);

    if (step < 3 || step == 30 || step == 300)
      fmt::print("{:4} {:7.3f} {:7.3f} {:7.3f} {:8.3f} {:8.3f}\n", step, w.download()[0],
                 b.download()[0], loss.download()[0], w.download_gradient()[0],
                 b.download_gradient()[0]);

    for (const Tensor& parameter : {w, b}) {
      const float slope = parameter.download_gradient()[0];
      parameter.upload(std::vector{parameter.download()[0] - learning_rate * slope});
      parameter.clear_gradient();
    }
  }
  return 0;
}
