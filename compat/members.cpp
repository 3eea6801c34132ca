// What version 1's classes offered, where the engine no longer needs it.
#include "engine/distributed/communicator.h"
#include "engine/model.h"

namespace parsimony {

std::unique_ptr<Communicator> join_team() { return join_processes(); }

// No loss waits on a tensor any more, so there is never one to take.
std::optional<ClusterLoss>& Tensor::pending_cluster_loss()
    const {  // NOLINT(readability-convert-member-functions-to-static)
  thread_local std::optional<ClusterLoss> none;
  none.reset();
  return none;
}

void Model::list_by_layer() {
  for (const Layer& layer : network_.layers()) {
    const std::vector<int>& own = network_.nodes()[layer.node].parameters;
    const auto at = [&](std::size_t i) { return i < own.size() ? parameters_[own[i]] : Tensor(); };
    weights_.push_back({at(0), at(1)});
    offsets_.push_back({at(0) ? offset_of(at(0)) : -1, at(1) ? offset_of(at(1)) : -1});
  }
}

// Only a chain's stages can be run one after another.
const std::vector<Network::Stage>& Network::stages() const {
  const std::pair now(nodes_.size(), layers_.size());
  if (std::exchange(stages_made_for_, now) == now) return stages_;
  stages_.clear();
  for (int i = 1; i < std::ssize(nodes_); ++i) {
    const auto named = std::ranges::find(layers_, i, &Layer::node);
    const int layer = named == layers_.end() ? -1 : static_cast<int>(named - layers_.begin());
    if (layer < 0 && std::ranges::count(layers_, i, &Layer::node_in_training) > 0) continue;
    const Node& node = nodes_[i];
    const bool relu = node.kind == Node::Kind::pool && nodes_[i - 1].kind == Node::Kind::relu;
    if (relu) stages_.pop_back();
    const bool second_path = layer >= 0 && named->node_in_training != i;
    stages_.push_back({(relu ? "ReLU, " : "") + node.description, node.output, layer,
                       [=](Pass& pass, const Tensor& x) {
                         if (node.inputs.size() > 1 || node.parameters.size() > 2)
                           throw Error("{} cannot run as a stage", node.description);
                         Call call{pass, pass.tape, {x}, {}, relu};
                         if (layer >= 0)
                           call.parameters = {pass.weights[layer].weight, pass.weights[layer].bias};
                         if (node.kind == Node::Kind::dropout) pass.before_dropout = x;
                         Tensor y = node.forward(call);
                         if (layer < 0 || !pass.wants(layer)) return y;
                         call.inputs = {pass.before_dropout};
                         pass.observe(layer,
                                      second_path && pass.tape.training() ? node.forward(call) : y);
                         return y;
                       }});
  }
  return stages_;
}

}  // namespace parsimony
