#include "engine/training/through_centers.h"

#include "engine/clustering/clusters.h"

namespace parsimony {

// x + (its nearest centre - x), where that difference counts as a constant. It is the gradient of
// the clustering penalty at a scale of -1.
static Tensor snap_to_centers(Tape& tape, const Tensor& x, const Tensor& centers) {
  const Rows rows = rows_of(x.shape(), ClusterMode::spatial);
  const int k = centers.shape().n;
  const Buffer<int> labels(tape.device(), rows.count);
  const Tensor difference(tape.device(), x.shape()), unused_penalty(tape.device(), {});
  tape.run(Assign{rows, k, x.data(), centers.data(), labels.data()});
  tape.run(ClusterPenalty{.rows = rows,
                          .x = x.data(),
                          .centers = centers.data(),
                          .labels = labels.data(),
                          .scale = -1,
                          .penalty = unused_penalty.data(),
                          .dx = difference.data(),
                          .k = k});
  return ops::add(tape, x, difference);
}

MeanHead mean_head_of(const Network& network) {
  const std::vector<Node>& nodes = network.nodes();
  const Layer& last = network.layers().back();
  int mean = nodes[last.node].inputs.at(0);
  while (nodes[mean].kind == Node::Kind::dropout) mean = nodes[mean].inputs[0];
  if (network.task() != Task::classify || nodes[last.node].description != "dense" ||
      last.node != network.last().index || nodes[mean].kind != Node::Kind::mean)
    throw Error(
        "concepts need a last layer that reads a mean over positions, as a ResNet's does, or a "
        "transformer's that was trained with --head mean; {}'s {} reads '{}'",
        network.name(), last.name, nodes[mean].description);
  for (int layer = network.layer_count() - 1; layer >= 0; --layer) {
    if (network.layers()[layer].node != nodes[mean].inputs[0]) continue;
    if (network.layers()[layer].dense)
      throw Error("concepts need positions, and at this image size {} has only one",
                  network.layers()[layer].name);
    return {layer, {mean}};
  }
  throw Error("concepts need a name for what {} averages: add .named() before the pool",
              network.name());
}

void classify_through_centers(Network& network, int k) {
  const MeanHead head = mean_head_of(network);
  const Layer& pooled = network.layers()[head.layer];
  const auto forward = [](const Call& call) {
    return ops::global_average_pool(call.tape,
                                    snap_to_centers(call.tape, call.inputs[0], call.parameters[0]));
  };
  network.redefine(head.mean, {.description = "mean of nearest centres",
                               .forward = forward,
                               .parameters = {{.name = pooled.name + ".concepts",
                                               .shape = {.n = k, .c = pooled.output.c},
                                               .role = Parameter::Role::buffer,
                                               .layout = Parameter::Layout::matrix}}});
}

}  // namespace parsimony
