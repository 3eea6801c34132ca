#include "engine/network/fusion.h"

#include <algorithm>
#include <map>

namespace parsimony {
namespace {

// How often each node's value is read, by a node that is needed or from outside.
std::vector<int> count_reads(const Network& network, const std::vector<int>& wanted, int last) {
  std::vector<int> reads(network.nodes().size());
  for (const int node : wanted) ++reads[node];
  ++reads[last];
  for (auto node = std::ssize(reads) - 1; node > 0; --node) {
    for (const int input : network.nodes()[node].inputs) reads[input] += reads[node] > 0 ? 1 : 0;
  }
  return reads;
}

// Puts the shortcut in the place of its nodes, unless one of their values is needed elsewhere.
void take_if_possible(const Shortcut& shortcut, const std::vector<int>& wanted,
                      std::vector<FusedNode>& plan) {
  const auto is_passed = [&](int value) { return shortcut.from < value && value < shortcut.to; };
  const auto reads_one = [&](const FusedNode& later) {
    return std::ranges::any_of(later.inputs, is_passed);
  };
  const auto end = std::ranges::find(plan, shortcut.to, &FusedNode::result);
  if (end == plan.end() || end->shortcut || std::ranges::any_of(wanted, is_passed) ||
      std::any_of(end + 1, plan.end(), reads_one))
    return;
  *end = {
      .node = shortcut.to, .result = shortcut.to, .inputs = {shortcut.from}, .shortcut = &shortcut};
  std::erase_if(plan, [&](const FusedNode& fused) { return is_passed(fused.result); });
}

void note_last_reads(int last, std::vector<FusedNode>& plan) {
  std::map<int, FusedNode*> last_user;
  for (FusedNode& fused : plan) {
    for (const int input : fused.inputs) last_user[input] = &fused;
    last_user[fused.result] = &fused;
  }
  for (const auto& [value, user] : last_user) {
    if (value != last) user->last_reads.push_back(value);
  }
}

}  // namespace

std::vector<FusedNode> fuse(const Network& network, const std::vector<int>& wanted, int first,
                            std::optional<int> last_node, int gradient_free) {
  using enum Node::Kind;
  const int last = last_node.value_or(network.last().index);
  const std::vector<Node>& nodes = network.nodes();
  const std::vector<int> reads = count_reads(network, wanted, last);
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

  for (int i = first + 1; i < std::ssize(nodes); ++i) {
    if (reads[i] == 0) continue;
    const Node::Kind kind = nodes[i].kind;
    const std::vector<int>& inputs = nodes[i].inputs;
    FusedNode fused{.node = i, .result = i, .inputs = inputs};
    if (const int more = nodes[i].optional_input; more > first && reads[more] > 0)
      fused.inputs.push_back(more);
    if (kind == pool || kind == lrn) {
      if (const auto before = absorb(inputs[0], relu, 1))
        fused = {.node = i, .result = i, .inputs = before->inputs, .relu = true};
    } else if (kind == relu) {
      if (const auto before = absorb(inputs[0], batch_norm, 2))
        fused = {.node = before->node, .result = i, .inputs = before->inputs, .relu = true};
    }
    for (int side = 0; kind == add && side < 2 && fused.node == i; ++side) {
      if (const auto before = absorb(inputs[side], batch_norm, 1))
        fused = {
            .node = before->node, .result = i, .inputs = {before->inputs[0], inputs[1 - side]}};
    }
    plan.push_back(fused);
  }
  std::vector<int> kept = wanted;
  kept.push_back(last);
  for (auto one = network.shortcuts().rbegin(); one != network.shortcuts().rend(); ++one) {
    if (first <= one->from && one->to <= gradient_free) take_if_possible(*one, kept, plan);
  }
  note_last_reads(last, plan);
  return plan;
}

}  // namespace parsimony
