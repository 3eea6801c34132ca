#include "engine/fusion.h"

#include <algorithm>
#include <map>

namespace parsimony {
namespace {

// How often each node's value is read, by a node that is needed or from outside.
std::vector<int> count_reads(const Network& network, const std::vector<int>& wanted) {
  std::vector<int> reads(network.nodes().size());
  for (const int node : wanted) ++reads[node];
  ++reads[network.last().index];
  for (auto node = std::ssize(reads) - 1; node > 0; --node) {
    for (const int input : network.nodes()[node].inputs) reads[input] += reads[node] > 0 ? 1 : 0;
  }
  return reads;
}

void note_readers(const Network& network, std::vector<FusedNode>& plan) {
  std::map<int, std::vector<FusedNode*>> readers;
  for (FusedNode& reader : plan) {
    for (const int input : reader.inputs) readers[input].push_back(&reader);
  }
  for (FusedNode& fused : plan) {
    const std::vector<FusedNode*>& all = readers[fused.result];
    fused.read_by_one_pool =
        all.size() == 1 && network.nodes()[all[0]->node].kind == Node::Kind::pool;
    if (fused.result != network.last().index)
      (all.empty() ? fused : *all.back()).last_reads.push_back(fused.result);
  }
}

}  // namespace

std::vector<FusedNode> fuse(const Network& network, const std::vector<int>& wanted) {
  using enum Node::Kind;
  const std::vector<Node>& nodes = network.nodes();
  const std::vector<int> reads = count_reads(network, wanted);
  std::vector<FusedNode> plan;
  // Removes and returns what gives a value, if it is of that kind and only one node reads it.
  const auto absorb = [&](int value, Node::Kind kind,
                          std::size_t most_inputs) -> std::optional<FusedNode> {
    const auto found = std::ranges::find(plan, value, &FusedNode::result);
    if (found == plan.end() || reads[value] > 1 || nodes[found->node].kind != kind || found->relu ||
        found->inputs.size() > most_inputs)
      return std::nullopt;
    const FusedNode taken = *found;
    plan.erase(found);
    return taken;
  };

  for (int i = 1; i < std::ssize(nodes); ++i) {
    if (reads[i] == 0) continue;
    const Node::Kind kind = nodes[i].kind;
    const std::vector<int>& inputs = nodes[i].inputs;
    FusedNode fused{i, i, inputs};
    if (kind == pool || kind == lrn) {
      if (const auto before = absorb(inputs[0], relu, 1)) fused = {i, i, before->inputs, true};
    } else if (kind == relu) {
      if (const auto before = absorb(inputs[0], batch_norm, 2))
        fused = {before->node, i, before->inputs, true};
    }
    for (int side = 0; kind == add && side < 2 && fused.node == i; ++side) {
      if (const auto before = absorb(inputs[side], batch_norm, 1))
        fused = {before->node, i, {before->inputs[0], inputs[1 - side]}};
    }
    plan.push_back(fused);
  }
  note_readers(network, plan);
  return plan;
}

}  // namespace parsimony
