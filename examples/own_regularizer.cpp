// A regulariser of our own on cifarnet, with its metrics, its state in checkpoints, and its curve
// in the report. It pulls fc1's outputs towards their running mean.
//
//   own_regularizer --data cifar-10-batches-bin --steps 2000 --out runs/mine
#include "apps/app.h"
#include "models/networks.h"

using namespace parsimony;

class Spread : public Regularizer {
 public:
  Spread(const Model& model, int layer)
      : Regularizer("spread", {{.layer = layer, .weight = 0.1F}}) {
    const Shape shape = model.network().layers()[layer].output;
    mean_ = remember("mean", Tensor(model.device(), shape, std::vector<float>(shape.size())));
  }

  Tensor loss_on(Tape& tape, int /*layer*/, const Tensor& y) override {
    const Tensor offset = ops::subtract(tape, y, mean_);
    const Axes over_images{.outer = 1, .middle = y.shape().n, .inner = y.shape().c};
    tape.run(
        Reduce{over_images, 0.1F / y.shape().n, offset.data(), mean_.data(), Write::accumulate});
    return ops::mean(tape, ops::multiply(tape, offset, offset));
  }

 private:
  Tensor mean_;
};

int main(int argc, char** argv) {
  const auto build = [](const ModelRequest& request) {
    return cifarnet(request.image, request.classes);
  };
  const auto spread = [](const Model& model, const TrainingState&) {
    return std::make_unique<Spread>(model, model.network().find_layer("fc1"));
  };
  return run_app(argc, argv, {.name = "steady-cifarnet", .build = build, .regularizers = {spread}});
}
