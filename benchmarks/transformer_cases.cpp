// A vision transformer's operations, at dinov2-small's sizes.
#include "benchmarks/bench.h"
#include "tests/cases/cases.h"

namespace parsimony::bench {
namespace {

constexpr int batch = 16, width = 384;

template <class T>
void add_attention(Bench& bench, AttentionShape s) {
  const std::string name = fmt::format("attention/dinov2-small/{}/", s.tokens);
  const double product = 2.0 * s.size() * s.tokens;
  const auto at = [s](int n) { return AttentionShape{n, s.tokens, s.heads, s.head_size}; };
  bench.add_operation(name + "forward", AttendOf<T>{s}, {2 * product, bytes_of<T>(4 * s.size())},
                      s.batch, [=](int n) { return cases::attend(at(n)); });
  bench.add_operation(name + "backward", AttendBackwardOf<T>{s},
                      {5 * product, bytes_of<T>(8 * s.size())}, s.batch,
                      [=](int n) { return cases::attend_backward(at(n)); });
}

template <class T>
void add_tokens(Bench& bench) {
  constexpr int rows = batch * 257, size = rows * width;
  const auto add = [&](const char* name, const auto& kind, Index values, const Case& make) {
    bench.add_operation(fmt::format("tokens/dinov2-small/{}", name), kind,
                        {static_cast<double>(values), bytes_of<T>(values)}, 1,
                        [make](int) { return make; });
  };
  add("layer-norm", LayerNormOf<T>{}, 2 * size, cases::layer_norm(rows, width));
  add("layer-norm-backward", LayerNormBackwardOf<T>{}, 4 * size,
      cases::layer_norm_backward(rows, width));
  add("gelu", GeluOf<T>{}, 8 * size, cases::gelu(4 * size, false));
  add("gelu-backward", GeluOf<T>{}, 12 * size, cases::gelu(4 * size, true));
  add("scaled-sum", ScaledSumOf<T>{}, 3 * size, cases::scaled_sum(rows, width));
  add("scaled-sum-backward", ScaledSumBackwardOf<T>{}, 3 * size,
      cases::scaled_sum_backward(rows, width));
  add("copy", CopyRunsOf<T>{}, 2 * size, cases::copy_runs(batch, 256 * width));
  add("resize", ResizingMatrix{}, 257 * 1370, cases::resizing_matrix(37, 16, 16));
  add("gather", GatherRows{}, 2 * size, cases::gather_rows(batch, 257 * width));
  for (const AttentionShape s : {AttentionShape{batch, 257, 6, 64}, {2, 1370, 6, 64}})
    add_attention<T>(bench, s);
}

// Float32 only, like the shortcuts that run them.
void add_fused(Bench& bench) {
  for (const auto& entry : {std::pair{"query", cases::Linear{257, width, width, true}},
                            {"widen", {257, width, 4 * width, true, true}},
                            {"narrow", {257, 4 * width, width, false, false, true}}}) {
    const cases::Linear one = entry.second;
    const auto of_batch = [one](int n) {
      cases::Linear layer = one;
      layer.rows *= n;
      return layer;
    };
    const int rows = batch * one.rows;
    const FusedLinear kind{.rows = rows, .inputs = one.inputs, .outputs = one.outputs};
    const double flops = 2.0 * rows * one.inputs * one.outputs,
                 bytes = bytes_of<float>(Index{rows} * (one.inputs + one.outputs));
    const std::string name = fmt::format("linear/dinov2-small/{}/", entry.first);
    bench.add_operation(name + "fp32", kind, {flops, bytes}, batch,
                        [=](int n) { return cases::fused_linear(of_batch(n)); });
    bench.add_operation(name + "int8", ByteLinear{kind}, {flops, bytes}, batch,
                        [=](int n) { return cases::byte_linear(of_batch(n)); });
  }
  const AttentionShape s{batch, 257, 6, 64};
  bench.add_operation("attention/dinov2-small/257/once", AttendOnce{s},
                      {4.0 * s.size(), bytes_of<float>(2 * s.size())}, batch, [s](int n) {
                        return cases::attend_once({n, s.tokens, s.heads, s.head_size});
                      });
}

}  // namespace

void add_transformer_cases(Bench& bench) {
  if (!bench.in_bf16()) add_fused(bench);
  (bench.in_bf16() ? add_tokens<Bf16> : add_tokens<float>)(bench);
}

}  // namespace parsimony::bench
