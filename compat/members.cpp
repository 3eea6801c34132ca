// Networks as chains of stages, which may loop on the host, and parameters by layer.
#include "engine/distributed/communicator.h"
#include "engine/network/model.h"
#include "engine/ops/arithmetic.h"

namespace parsimony {

std::unique_ptr<Communicator> join_team() { return join_processes(); }

const Model::ByLayer& Model::by_layer() const {
  for (std::size_t i = by_layer_.weights.size(); i < network_.layers().size(); ++i) {
    const std::vector<int>& own = network_.nodes()[network_.layers()[i].node].parameters;
    const auto at = [&](std::size_t j) { return j < own.size() ? parameters_[own[j]] : Tensor(); };
    by_layer_.weights.push_back({at(0), at(1)});
    by_layer_.offsets.push_back({at(0) ? offset_of(at(0)) : -1, at(1) ? offset_of(at(1)) : -1});
  }
  return by_layer_;
}

const Model::Offsets& Model::offsets(int layer) const { return by_layer().offsets[layer]; }

void Model::fill_pass(const Node& node, const Call& call) const {
  call.pass.weights = by_layer().weights;
  if (node.kind == Node::Kind::dropout && network_.has_host_code())
    call.pass.before_dropout = call.inputs[0];
}

void Device::open_memory_to_host() {
  if (!backend_->open_memory_to_host()) return;
  for (Block& block : blocks_) block.retired = true;
  free_.clear();
}

bool Network::has_host_code() const {
  return std::ranges::count(nodes_, Node::Kind::host, &Node::kind) > 0;
}

Network& Network::then(std::string description, Forward forward) {
  Node node = next(Node::Kind::host, std::move(description));
  node.takes_bf16 = false;
  return append(node, [forward = std::move(forward)](const Call& call) {
    // A back end that only counts memory has none for the stage to touch.
    if (call.tape.device().backend().kind() == "counting")
      return ops::scale(call.tape, call.inputs[0], 1);
    call.tape.device().download(call.inputs[0].data(), 1);  // which rules out replay
    return forward(call.pass, call.inputs[0]);
  });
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
