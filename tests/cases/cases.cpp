#include "tests/cases/cases.h"

namespace parsimony::cases {

Case conv_forward(const ConvShape& s) {
  return [s]<class T>(Operands& o, T) {
    return ConvForwardOf<T>{s, o.normal<T>(s.input_size()), o.normal(s.weight_size()),
                            o.normal(s.filters), o.output<T>("y", s.output_size())};
  };
}

static Case input_gradient(const ConvShape& s, Write write) {
  return [=]<class T>(Operands& o, T) {
    return ConvInputGradientOf<T>{s, o.normal<T>(s.output_size()), o.normal(s.weight_size()),
                                  o.output<T>("dx", s.input_size(), write), write};
  };
}

Case conv_input_gradient(const ConvShape& s) { return input_gradient(s, Write::overwrite); }
Case conv_added_gradient(const ConvShape& s) { return input_gradient(s, Write::accumulate); }

Case conv_weight_gradient(const ConvShape& s) {
  return [s]<class T>(Operands& o, T) {
    return ConvWeightGradientOf<T>{s, o.normal<T>(s.input_size()), o.normal<T>(s.output_size()),
                                   o.output("dweight", s.weight_size()),
                                   o.output("dbias", s.filters)};
  };
}

Case matmul(const Product& p) {
  return [p](Operands& o) {
    return Matmul{p.rows,
                  p.columns,
                  p.depth,
                  o.normal(Index{p.rows} * p.depth),
                  p.a_transposed,
                  o.normal(Index{p.depth} * p.columns),
                  p.b_transposed,
                  p.bias ? o.normal(p.columns) : nullptr,
                  o.output("c", Index{p.rows} * p.columns, p.write),
                  p.write,
                  p.a_transposed && !p.bias ? o.output("a_sums", p.rows, p.write) : nullptr};
  };
}

Case pool_forward(const PoolShape& s) {
  return [s]<class T>(Operands& o, T) {
    return PoolForwardOf<T>{
        s, o.normal<T>(s.input_size()), o.output<T>("y", s.output_size()),
        s.kind == Pooling::max ? o.input(std::vector<std::uint8_t>(s.output_size())) : nullptr};
  };
}

Case pool_backward(const PoolShape& s, std::optional<Rows> pull, int k) {
  return [=]<class T>(Operands& o, T) {
    const auto forward = pool_forward(s).template as<PoolForwardOf<T>>(o);
    o.device().run(forward);
    PoolBackwardOf<T> op{s,
                         forward.x,
                         forward.y,
                         o.normal<T>(s.output_size()),
                         forward.winners,
                         o.output<T>("dx", s.input_size())};
    if (!pull) return op;
    std::vector<int> labels(pull->count);
    for (int i = 0; i < pull->count; ++i) labels[i] = Random{}.below(i, k);
    op.pull = {*pull,
               op.x,
               o.normal(Index{k} * pull->dim),
               o.input(labels),
               0.5F,
               o.output("penalty", 1),
               op.dx,
               Write::overwrite,
               k};
    return op;
  };
}

ClusteredRows clustered_rows(const Clustering& c) {
  ClusteredRows made{normal_values(c.rows.size(), 1, c.noise),
                     normal_values(Index{c.k} * c.rows.dim, 2), std::vector<int>(c.rows.count)};
  for (float& value : made.centers) value += 1;
#pragma omp parallel for if (c.rows.size() > 1 << 20)
  for (int i = 0; i < c.rows.count; ++i) {
    made.labels[i] = Random{3}.below(i, c.used);
    float* row = &made.x[c.rows.start(i)];
    for (Index d = 0; d < c.rows.dim; ++d)
      row[d * c.rows.interleave] += made.centers[Index{made.labels[i]} * c.rows.dim + d];
  }
  return made;
}

Case assign(const Clustering& c) {
  return [c]<class T>(Operands& o, T) {
    const ClusteredRows made = clustered_rows(c);
    return AssignOf<T>{c.rows, c.k, o.input_as<T>(made.x), o.input(made.centers),
                       o.output<int>("labels", c.rows.count)};
  };
}

Case update(const Clustering& c) {
  return [c]<class T>(Operands& o, T) {
    const ClusteredRows made = clustered_rows(c);
    return UpdateCentersOf<T>{c.rows,
                              c.k,
                              o.input_as<T>(made.x),
                              o.input(made.labels),
                              {0.9F, c.empty},
                              o.state("centers", made.centers),
                              o.output<int>("counts", c.k),
                              o.state("hits", std::vector<Index>(c.k, 7))};
  };
}

Case penalty(const Clustering& c) {
  return [c]<class T>(Operands& o, T) {
    const ClusteredRows made = clustered_rows(c);
    return ClusterPenaltyOf<T>{c.rows,
                               o.input_as<T>(made.x),
                               o.input(made.centers),
                               o.input(made.labels),
                               0.5F,
                               o.output("penalty", 1),
                               o.output<T>("dx", c.rows.size(), c.write),
                               c.write,
                               c.k};
  };
}

template <class T>
ClusterLossOf<T> cluster_loss_on(Operands& o, const Rows& rows, const std::vector<float>& x,
                                 const std::vector<float>& centers, Smoothing smoothing,
                                 Write write) {
  const int k = static_cast<int>(centers.size() / rows.dim);
  const T* on_x = o.input_as<T>(x);
  float* on_centers = o.state("centers", centers);
  int* labels = o.output<int>("labels", rows.count);
  return {{rows, k, on_x, on_centers, labels},
          {rows, k, on_x, labels, smoothing, on_centers, o.output<int>("counts", k),
           o.state("hits", std::vector<Index>(k))},
          {rows, on_x, on_centers, labels, 1.0F / static_cast<float>(rows.size()),
           o.output("penalty", 1), o.output<T>("dx", rows.size(), write), write, k}};
}
template ClusterLossOf<float> cluster_loss_on(Operands&, const Rows&, const std::vector<float>&,
                                              const std::vector<float>&, Smoothing, Write);
template ClusterLossOf<Bf16> cluster_loss_on(Operands&, const Rows&, const std::vector<float>&,
                                             const std::vector<float>&, Smoothing, Write);

Case cluster_loss(const Clustering& c) {
  return [c]<class T>(Operands& o, T) {
    const ClusteredRows made = clustered_rows(c);
    auto loss = cluster_loss_on<T>(o, c.rows, made.x, made.centers, {0.9F, c.empty}, c.write);
    loss.pull.scale = 0.5F;  // so that the gradient shows beside what it is added to
    return loss;
  };
}

}  // namespace parsimony::cases
