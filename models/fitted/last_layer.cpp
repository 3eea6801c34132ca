#include "models/fitted/last_layer.h"

#include "engine/training/trainer.h"

namespace parsimony {

// The rate and the decay follow the inputs' scale.
void fit_last_layer(Model& model, const Points& inputs, const Labels& labels,
                    const LastLayerOptions& options) {
  constexpr int batch = 32, epochs = 16, least_steps = 600;
  const Network& network = model.network();
  int node = network.nodes()[network.last().index].inputs.at(0);
  while (network.nodes()[node].kind == Node::Kind::dropout) node = network.nodes()[node].inputs[0];
  if (node == 0 || inputs.dim != network.nodes()[node].output.size() ||
      inputs.count() != std::ssize(labels))
    throw Error("{} rows of {} with {} labels are not what a hidden layer gives {}'s last one",
                inputs.count(), inputs.dim, labels.size(), network.name());
  for (int i = 0; i <= node; ++i) {
    for (const int parameter : network.nodes()[i].parameters)
      model.parameters()[parameter].freeze();
  }
  ImageSet set = ImageSet::streamed(model.device(), network.image(), labels, {}, {});
  start_from(inputs, model, node, set);
  const float square = std::max(dot(inputs.values, inputs.values) / inputs.count(), 1e-6F);
  const Index steps = std::max<Index>(least_steps, Index{epochs} * inputs.count() / batch);
  Trainer trainer(model, set,
                  {.batch = batch,
                   .schedule = {.rate = 25 / square, .cosine_steps = steps},
                   .weight_decay = 6e-6F * square,
                   .seed = options.seed,
                   .update = Update::nesterov,
                   .balance = options.balance});
  while (trainer.steps_done() < steps) trainer.step();
  trainer.check_divergence();
}

}  // namespace parsimony
