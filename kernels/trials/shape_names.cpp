// The names by which a plan knows a shape. They hold all that a candidate's speed depends on.
#include "kernels/batch_norm.h"
#include "kernels/conv.h"
#include "kernels/dense.h"
#include "kernels/lrn.h"
#include "kernels/pool.h"
#include "kernels/transformer/attention.h"
#include "kernels/transformer/linear.h"

namespace parsimony {
namespace {

std::string by(std::initializer_list<int> sizes) {
  std::string text;
  for (const int size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

std::string with(const char* name, int value, int usual = -1) {
  return value == usual ? "" : std::string(", ") + name + " " + std::to_string(value);
}

std::string also(const char* name, bool present) { return present ? std::string(", ") + name : ""; }

std::string text_of(const ConvShape& s) {
  return by({s.batch, s.height, s.width, s.channels}) + " to " + by({s.filters}) + ", " +
         by({s.kernel, s.kernel}) + with("stride", s.stride, 1) + with("pad", s.pad, 0) +
         with("groups", s.groups, 1);
}

std::string text_of(const PoolShape& s) {
  return by({s.batch, s.height, s.width, s.channels}) +
         (s.kind == Pooling::max ? ", max " : ", average ") + by({s.window, s.window}) +
         with("stride", s.stride) + with("pad", s.pad, 0) + also("floor", !s.ceil_mode) +
         also("ReLU", s.relu);
}

std::string text_of(const LrnShape& s) {
  return by({s.pixels, s.channels}) + with("size", s.size) + also("ReLU", s.relu);
}

std::string text_of(const AttentionShape& s) {
  return by({s.batch, s.tokens, s.heads, s.head_size});
}

std::string text_of(const Rows& rows) {
  return by({rows.count, rows.dim}) + with("interleave", rows.interleave, 1);
}

template <class T>
std::string text_of(const ConvForwardOf<T>& op) {
  return text_of(op.shape) + also("bias", op.bias);
}
template <class T>
std::string text_of(const ConvInputGradientOf<T>& op) {
  return text_of(op.shape) + also("added", op.write == Write::accumulate);
}
template <class T>
std::string text_of(const ConvWeightGradientOf<T>& op) {
  return text_of(op.shape) + also("bias", op.dbias);
}
template <class T>
std::string text_of(const ClusterPenaltyOf<T>& op) {
  return text_of(op.rows) + with("K", op.k) + also("added", op.write == Write::accumulate);
}
template <class T>
std::string text_of(const PoolBackwardOf<T>& op) {
  return text_of(op.shape) + (op.pull ? ", clustering " + text_of(*op.pull) : "");
}
template <class T>
std::string text_of(const NormalizationOf<T>& of) {
  return by({of.rows, of.channels}) + with("parts", of.parts, 1) + also("running", !of.moments) +
         also("ReLU", of.relu);
}

}  // namespace

#define PARSIMONY_SHAPE(Op, text)                     \
  std::string shape_of(const Op& op) { return text; } \
  std::string shape_of(const Op##Of<Bf16>& op) { return (text) + ", bf16"; }

PARSIMONY_SHAPE(ConvForward, text_of(op))
PARSIMONY_SHAPE(ConvInputGradient, text_of(op))
PARSIMONY_SHAPE(ConvWeightGradient, text_of(op))
PARSIMONY_SHAPE(Assign, text_of(op.rows) + with("K", op.k) + also("exact", op.exact))
PARSIMONY_SHAPE(UpdateCenters, text_of(op.rows) + with("K", op.k))
PARSIMONY_SHAPE(ClusterPenalty, text_of(op))
PARSIMONY_SHAPE(PoolForward, text_of(op.shape))
PARSIMONY_SHAPE(PoolBackward, text_of(op))
PARSIMONY_SHAPE(ChannelMoments, by({op.rows, op.channels}))
PARSIMONY_SHAPE(Normalize, text_of(op.of) + also("residual", op.residual))
PARSIMONY_SHAPE(NormalizeSums, text_of(op.of) + also("residual", op.y))
PARSIMONY_SHAPE(NormalizeBackward, text_of(op.of) + also("residual", op.y || op.dresidual))
PARSIMONY_SHAPE(Attend, text_of(op.shape))
PARSIMONY_SHAPE(AttendBackward, text_of(op.shape))
PARSIMONY_SHAPE(LrnForward, text_of(op.shape))
PARSIMONY_SHAPE(LrnBackward, text_of(op.shape))

std::string shape_of(const FusedLinear& op) {
  return by({op.rows, op.inputs}) + " to " + by({op.outputs}) + also("norm", op.norm_weight) +
         also(op.by_tanh ? "GELU by tanh" : "GELU", op.gelu) + also("residual", op.residual);
}
std::string shape_of(const ByteLinear& op) { return shape_of(op.layer); }

std::string shape_of(const Matmul& op) {
  return by({op.rows, op.depth}) + (op.a_transposed ? " transposed" : "") + " by " +
         by({op.depth, op.columns}) + (op.b_transposed ? " transposed" : "") +
         also("bias", op.bias) + also("sums", op.a_sums) +
         also("added", op.write == Write::accumulate);
}

}  // namespace parsimony
