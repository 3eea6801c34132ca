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

Case gelu(Index count, bool backward) {
  return [=]<class T>(Operands& o, T) {
    return GeluOf<T>{count, o.normal<T>(count, 3), backward ? o.normal<T>(count) : nullptr,
                     o.output<T>("y", count)};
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
