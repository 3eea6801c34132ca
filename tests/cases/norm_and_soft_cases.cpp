// Batch normalisation, k-means++, and the stages of soft k-means.
#include "tests/cases/cases.h"

namespace parsimony::cases {
namespace {

Index size_of(const BatchNorm& layer) { return Index{layer.rows} * layer.channels; }

template <class T>
NormalizationOf<T> normalization(Operands& o, const BatchNorm& layer) {
  const int channels = layer.channels;
  std::vector<float> moments;
  for (int part = 0; part < layer.parts; ++part) {
    for (const auto& some :
         {o.random(channels), shifted(o.random(channels), 50), std::vector{40.0F + part}})
      moments.insert(moments.end(), some.begin(), some.end());
  }
  return {.rows = layer.rows,
          .channels = channels,
          .x = o.normal<T>(size_of(layer)),
          .weight = o.normal(channels),
          .bias = o.normal(channels),
          .running_mean = o.state("running mean", o.random(channels)),
          .running_variance = o.state("running variance", shifted(o.random(channels), 9)),
          .moments = layer.parts > 0 ? o.input(moments) : nullptr,
          .parts = layer.parts,
          .relu = layer.relu};
}

template <class T>
const T* with_residual(Operands& o, const BatchNorm& layer) {
  return layer.residual ? o.normal<T>(size_of(layer)) : nullptr;
}

SoftClusters soft_clusters(Operands& o, const Clustering& c) {
  std::vector<float> weights(c.k);
  for (int k = 0; k < c.k; ++k) weights[k] = static_cast<float>(k % 3) / 2;
  return {c.k, c.rows.dim, o.input(weights), o.normal(Index{c.k} * c.rows.dim), {0.7F, c.empty}};
}

}  // namespace

Case channel_moments(const BatchNorm& layer) {
  return [=]<class T>(Operands& o, T) {
    return ChannelMomentsOf<T>{layer.rows, layer.channels,
                               o.input_as<T>(shifted(o.random(size_of(layer)), 300)),
                               o.output("moments", ChannelMoments::size(layer.channels))};
  };
}

Case normalize(const BatchNorm& layer) {
  return [=]<class T>(Operands& o, T) {
    return NormalizeOf<T>{normalization<T>(o, layer), with_residual<T>(o, layer),
                          o.output<T>("y", size_of(layer))};
  };
}

Case normalize_sums(const BatchNorm& layer) {
  return [=]<class T>(Operands& o, T) {
    return NormalizeSumsOf<T>{normalization<T>(o, layer), with_residual<T>(o, layer),
                              o.normal<T>(size_of(layer)), o.output("dweight", layer.channels),
                              o.output("dbias", layer.channels)};
  };
}

Case normalize_backward(const BatchNorm& layer) {
  return [=]<class T>(Operands& o, T) {
    return NormalizeBackwardOf<T>{
        .of = normalization<T>(o, layer),
        .y = with_residual<T>(o, layer),
        .dy = o.normal<T>(size_of(layer)),
        .dweight = o.normal(layer.channels),
        .dbias = o.normal(layer.channels),
        .dx = layer.wants_dx ? o.output<T>("dx", size_of(layer)) : nullptr,
        .dresidual = layer.residual ? o.output<T>("dresidual", size_of(layer)) : nullptr};
  };
}

Case nearest_distance(Rows rows, bool first) {
  return [=](Operands& o) {
    return NearestDistance{
        rows, o.normal(rows.size()), o.normal(rows.dim), first,
        o.state("distances", std::vector(rows.count, 2.0F * static_cast<float>(rows.dim)))};
  };
}

Case draw_row(int count) {
  return [=](Operands& o) {
    return DrawRow{count, 3, o.input(shifted(o.random(count), 4)), {6}, o.winner()};
  };
}

Case copy_row(Rows rows) {
  return [=](Operands& o) {
    return CopyRow{rows, o.normal(rows.size()), rows.count / 2, o.output("row", rows.dim)};
  };
}

Case seed_centers(Rows rows, const std::vector<bool>& replace) {
  return [=](Operands& o) {
    return SeedCenters{rows,
                       o.normal(rows.size()),
                       replace,
                       {7},
                       o.state("centers", o.random(std::ssize(replace) * rows.dim))};
  };
}

Case soft_assign(const Clustering& c, float temperature) {
  return [=](Operands& o) {
    const ClusteredRows made = clustered_rows(c);
    return SoftAssign{.rows = c.rows.count,
                      .dim = c.rows.dim,
                      .k = c.k,
                      .x = o.input(made.x),
                      .centers = o.input(made.centers),
                      .temperature = temperature,
                      .p = o.output("p", Index{c.rows.count} * c.k),
                      .sharpness = o.output("sharpness", 1),
                      .cost = o.output("cost", 1),
                      .counts = o.output<int>("counts", c.k),
                      .weights = o.output("weights", c.k)};
  };
}

Case soft_assign_backward(const Clustering& c) {
  return [=](Operands& o) {
    const Index cells = Index{c.rows.count} * c.k;
    return SoftAssignBackward{c.rows.count, c.k, o.normal(cells), o.normal(1),
                              o.state("dp", o.random(cells))};
  };
}

Case soft_update(const Clustering& c) {
  return [=](Operands& o) {
    float* const centers = o.state("centers", o.random(Index{c.k} * c.rows.dim));
    return SoftUpdate{.clusters = soft_clusters(o, c),
                      .before = centers,
                      .cost = o.input<float>({4e4F}),
                      .scale = 0.5F,
                      .after = centers,
                      .penalty = o.output("penalty", 1),
                      .counts = o.input(std::vector(c.k, 2)),
                      .hits = o.state("hits", std::vector<Index>(c.k, 1))};
  };
}

Case soft_update_backward(const Clustering& c, bool last) {
  return [=](Operands& o) {
    const Index size = Index{c.k} * c.rows.dim;
    return SoftUpdateBackward{.clusters = soft_clusters(o, c),
                              .after = o.normal(size),
                              .last = last,
                              .scale = 0.3F,
                              .gradient = o.state("gradient", o.random(size)),
                              .pull = o.output("pull", size),
                              .offset = o.output("offset", c.k)};
  };
}

}  // namespace parsimony::cases
