// Attention, and what a transformer does to each token.
#include "tests/cases/cases.h"

namespace parsimony::cases {

Case attend(const AttentionShape& s, float deviation) {
  return [=]<class T>(Operands& o, T) {
    return AttendOf<T>{s,
                       o.normal<T>(s.size(), deviation),
                       o.normal<T>(s.size(), deviation),
                       o.normal<T>(s.size()),
                       o.output<T>("y", s.size()),
                       o.output("log sums", s.queries())};
  };
}

// The forward pass's results are made up, so that every device starts from the same.
Case attend_backward(const AttentionShape& s) {
  return [=]<class T>(Operands& o, T) {
    const Index size = s.size();
    return AttendBackwardOf<T>{.shape = s,
                               .q = o.normal<T>(size),
                               .k = o.normal<T>(size),
                               .v = o.normal<T>(size),
                               .y = o.normal<T>(size, 0.3F),
                               .dy = o.normal<T>(size),
                               .log_sums = o.input(shifted(o.random(s.queries(), 0.3F), 6)),
                               .dq = o.output<T>("dq", size),
                               .dk = o.output<T>("dk", size),
                               .dv = o.output<T>("dv", size)};
  };
}

Case attend_once(const AttentionShape& s) {
  return [=](Operands& o) {
    const Index one = Index{s.batch} * s.width();
    return AttendOnce{s, o.normal(one), o.normal(s.size()), o.normal(s.size()), o.output("y", one)};
  };
}

static FusedLinear linear_on(Operands& o, const Linear& layer, const std::vector<float>& x,
                             bool with_even_norm) {
  const auto of_norm = [&](float even) -> const float* {
    if (!layer.norm) return nullptr;
    return with_even_norm ? o.input(std::vector(layer.inputs, even)) : o.normal(layer.inputs);
  };
  const Index size = Index{layer.rows} * layer.outputs;
  return {
      .rows = layer.rows,
      .inputs = layer.inputs,
      .outputs = layer.outputs,
      .x = o.input(x),
      .norm_weight = of_norm(1.5F),
      .norm_bias = of_norm(0.25F),
      .epsilon = 1e-3F,
      .weight = o.normal(Index{layer.outputs} * layer.inputs, 2 / std::sqrt(1.0F * layer.inputs)),
      .bias = o.normal(layer.outputs),
      .gelu = layer.gelu,
      .by_tanh = layer.by_tanh,
      .scale = layer.residual && layer.rows % 2 == 1 ? o.normal(layer.outputs) : nullptr,
      .residual = layer.residual ? o.normal(size) : nullptr,
      .y = o.output("y", size)};
}

Case fused_linear(const Linear& layer) {
  return [=](Operands& o) {
    return linear_on(o, layer, shifted(o.random(Index{layer.rows} * layer.inputs), 1), false);
  };
}

// A row that is normalised has 256 evenly spaced values, so no rounding of the normalisation can
// move one of them to another byte.
Case byte_linear(const Linear& layer) {
  return [=](Operands& o) {
    std::vector<float> x = shifted(o.random(Index{layer.rows} * layer.inputs), 1);
    for (Index i = 0; layer.norm && i < std::ssize(x); ++i)
      x[i] = i % layer.inputs < 2 ? 255.0F * (i % layer.inputs)
                                  : std::clamp(std::round(100 + 30 * x[i]), 0.0F, 255.0F);
    return ByteLinear{linear_on(o, layer, x, true)};
  };
}

Case largest_bytes(int inputs) {
  return [=](Operands& o) {
    std::vector<float> x(inputs, 1), weights(inputs, 1);
    x[0] = 0;
    weights.resize(Index{2} * inputs, -1);
    return ByteLinear{{.rows = 1,
                       .inputs = inputs,
                       .outputs = 2,
                       .x = o.input(x),
                       .weight = o.input(weights),
                       .bias = o.normal(2),
                       .y = o.output("y", 2)}};
  };
}

Case layer_norm(int rows, int width) {
  return [=]<class T>(Operands& o, T) {
    const Index size = Index{rows} * width;
    return LayerNormOf<T>{rows,
                          width,
                          1e-3F,
                          o.input_as<T>(shifted(o.random(size), 20)),
                          o.normal(width),
                          o.normal(width),
                          o.output<T>("y", size),
                          o.output("means", rows),
                          o.output("inverse deviations", rows)};
  };
}

Case layer_norm_backward(int rows, int width, Write write) {
  return [=]<class T>(Operands& o, T) {
    const Index size = Index{rows} * width;
    return LayerNormBackwardOf<T>{rows,
                                  width,
                                  o.normal<T>(size),
                                  o.normal<T>(size),
                                  o.normal(width),
                                  o.normal(rows),
                                  o.normal(rows),
                                  o.output<T>("dx", size, write),
                                  write,
                                  o.output("dweight", width),
                                  o.output("dbias", width)};
  };
}

Case gelu(Index count, bool backward, bool by_tanh) {
  return [=]<class T>(Operands& o, T) {
    return GeluOf<T>{count, o.normal<T>(count, 3), backward ? o.normal<T>(count) : nullptr,
                     o.output<T>("y", count), by_tanh};
  };
}

Case scaled_sum(int rows, int width) {
  return [=]<class T>(Operands& o, T) {
    const Index size = Index{rows} * width;
    return ScaledSumOf<T>{
        rows, width, o.normal<T>(size), o.normal<T>(size), o.normal(width), o.output<T>("y", size)};
  };
}

Case scaled_sum_backward(int rows, int width) {
  return [=]<class T>(Operands& o, T) {
    const Index size = Index{rows} * width;
    return ScaledSumBackwardOf<T>{rows,
                                  width,
                                  o.normal<T>(size),
                                  o.normal<T>(size),
                                  o.normal(width),
                                  o.output<T>("dbranch", size),
                                  o.output("dscale", width)};
  };
}

Case copy_runs(int runs, int length, Write write) {
  return [=]<class T>(Operands& o, T) {
    return CopyRunsOf<T>{runs,
                         length,
                         o.normal<T>(Index{runs} * (length + 5)),
                         length + 5,
                         o.output<T>("y", Index{runs} * (length + 2), Write::accumulate),
                         length + 2,
                         write};
  };
}

Case resizing_matrix(int from_side, int height, int width) {
  return [=](Operands& o) {
    ResizingMatrix op{from_side, height, width, nullptr};
    op.matrix = o.output("matrix", op.size());
    return op;
  };
}

Case gather_rows(int batch, int width) {
  return [=](Operands& o) {
    const GatherBatch order{.batch = batch,
                            .images = 5,
                            .labels = o.input<int>({4, 0, -1, 2, 2}),
                            .step = o.input<Index>({3}),
                            .per_step = batch,
                            .shuffle = true,
                            .x = o.output("x", Index{batch} * width),
                            .batch_labels = o.output<int>("labels", batch)};
    return GatherRows{order, width, o.normal(Index{5} * width)};
  };
}

}  // namespace parsimony::cases
