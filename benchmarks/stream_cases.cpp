// The operations that have no layer of their own, at sizes that the networks give them.
#include "benchmarks/bench.h"
#include "benchmarks/shapes.h"
#include "tests/cases/cases.h"

namespace parsimony::bench {
namespace {

// `values` is how many the case must read and write.
template <class Op, class T = float>
void add_stream(Bench& bench, const std::string& name, Index values, const Case& make) {
  bench.add_operation(name, Op{}, {static_cast<double>(values), bytes_of<T>(values)}, 1,
                      [make](int) { return make; });
}

template <class T>
void add_batch_norms(Bench& bench, const BenchmarkModel& model) {
  std::set<std::pair<int, int>> seen;
  for (const auto& [layer, s] : model.convolutions) {
    if (!seen.emplace(s.output_pixels(), s.filters).second) continue;
    const std::string name = fmt::format("batch_norm/{}/{}/", model.name, layer);
    const cases::BatchNorm plain{s.output_pixels(), s.filters};
    const Index size = s.output_size();
    add_stream<ChannelMomentsOf<T>, T>(bench, name + "moments", size,
                                       cases::channel_moments(plain));
    add_stream<NormalizeOf<T>, T>(bench, name + "forward", 2 * size, cases::normalize(plain));
    add_stream<NormalizeSumsOf<T>, T>(bench, name + "sums", 2 * size, cases::normalize_sums(plain));
    add_stream<NormalizeBackwardOf<T>, T>(bench, name + "backward", 3 * size,
                                          cases::normalize_backward(plain));
    cases::BatchNorm added = plain;
    added.residual = true;
    add_stream<NormalizeOf<T>, T>(bench, name + "forward-residual", 3 * size,
                                  cases::normalize(added));
    add_stream<NormalizeBackwardOf<T>, T>(bench, name + "backward-residual", 5 * size,
                                          cases::normalize_backward(added));
  }
}

void add_step_ends(Bench& bench, const BenchmarkModel& model) {
  const std::string name = fmt::format("optimizer/{}/", model.name);
  const Index count = model.parameters;
  add_stream<SgdStep>(bench, name + "sgd", 5 * count, cases::sgd_step(count, {}));
  add_stream<AdamWStep>(bench, name + "adamw", 7 * count, cases::adamw_step(count, {}));
  add_stream<GatherBatch>(bench, fmt::format("batch/{}/gather", model.name),
                          model.batch * model.image.size(),
                          cases::gather(model.batch, model.image.h, model.image.w, {true, 4}));
}

// On the first layer's output.
template <class T>
void add_elementwise(Bench& bench, const BenchmarkModel& model) {
  const std::string name = fmt::format("elementwise/{}/", model.name);
  const ConvShape& s = model.convolutions.front().second;
  const Index n = s.output_size();
  const Axes maps{s.batch, s.out_height() * s.out_width(), s.filters};
  add_stream<ActivateOf<T>, T>(bench, name + "relu", 2 * n, cases::activate(Activation::relu, n));
  add_stream<ActivateBackwardOf<T>, T>(bench, name + "relu-backward", 3 * n,
                                       cases::activate_backward(Activation::relu, n));
  add_stream<DropoutOf<T>, T>(bench, name + "dropout", 2 * n, cases::dropout(n));
  add_stream<ScaleOf<T>, T>(bench, name + "scale", 2 * n, cases::scale(n));
  add_stream<Widen, Bf16>(bench, name + "widen", 3 * n, cases::widen(n));
  add_stream<Narrow, Bf16>(bench, name + "narrow", 3 * n, cases::narrow(n));
  add_stream<Fill>(bench, name + "fill", n, cases::fill(n));
  add_stream<CombineOf<T>, T>(bench, name + "add", 3 * n, cases::combine(Operator::add, n, n));
  add_stream<ReduceOf<T>, T>(bench, name + "reduce", n, cases::reduce(maps));
  add_stream<BroadcastOf<T>, T>(bench, name + "broadcast", n, cases::broadcast(maps));
  add_stream<ColumnSumOf<T>, T>(bench, name + "column-sum", n,
                                cases::column_sum(s.output_pixels(), s.filters));
  add_stream<ScaleRows>(bench, name + "scale-rows", 2 * n,
                        cases::scale_rows(s.output_pixels(), s.filters));
  add_stream<Transpose>(bench, name + "transpose", 2 * n,
                        cases::transpose(maps.outer, maps.middle, maps.inner));
}

void add_losses(Bench& bench) {
  add_stream<SoftmaxCrossEntropy>(bench, "loss/alexnet/cross-entropy", 2 * 256 * 200,
                                  cases::cross_entropy(256, 200));
  add_stream<SquaredError>(bench, "loss/autoencoder/squared-error", 3 * 100 * 784,
                           cases::squared_error(100 * 784));
  add_stream<DeCov>(bench, "loss/cifarnet/decov", 2 * 100 * 64, cases::decov(100, 64));
  add_stream<FinishStep>(bench, "optimizer/cifarnet/finish", 5 * 8, cases::finish_step(8));
}

// On the positions of cifarnet's second layer.
void add_seeding_and_soft(Bench& bench) {
  const Rows rows{25600, 32};
  const cases::Clustering c{rows, 100, 100, 2};
  const Index cells = Index{rows.count} * c.k, centers = Index{c.k} * rows.dim;
  const std::string seeding = "seeding/cifarnet/", soft = "soft/cifarnet/";
  add_stream<NearestDistance>(bench, seeding + "distances", rows.size(),
                              cases::nearest_distance(rows, false));
  add_stream<DrawRow>(bench, seeding + "draw", rows.count, cases::draw_row(rows.count));
  add_stream<CopyRow>(bench, seeding + "copy", 2 * rows.dim, cases::copy_row(rows));
  add_stream<SeedCenters>(bench, seeding + "all", c.k * rows.size(),
                          cases::seed_centers(rows, std::vector(c.k, true)));
  add_stream<SoftAssign>(bench, soft + "assign", rows.size() + cells, cases::soft_assign(c, 0.5F));
  add_stream<SoftAssignBackward>(bench, soft + "assign-backward", 3 * cells,
                                 cases::soft_assign_backward(c));
  add_stream<SoftUpdate>(bench, soft + "update", 3 * centers, cases::soft_update(c));
  add_stream<SoftUpdateBackward>(bench, soft + "update-backward", 4 * centers,
                                 cases::soft_update_backward(c, true));
}

// On rows of dinov2-small's width. benchmarks/kmeans.py times a whole k-means on real ones.
void add_kmeans(Bench& bench) {
  constexpr int count = 8192, dim = 384, k = 256, width = 96;
  const cases::Clustering c{{count, dim}, k};
  const Index size = c.rows.size();
  add_stream<Assign>(bench, "kmeans/assign", size, cases::assign_exactly(c));
  add_stream<Encode>(bench, "kmeans/encode", size, cases::encode(count, dim, width));
  add_stream<AssignByCodes>(bench, "kmeans/assign-by-codes", size,
                            cases::assign_by_codes(c, width));
  add_stream<MagnitudeRange>(bench, "kmeans/range", size, cases::magnitude_range(size));
  add_stream<MoveRows>(bench, "kmeans/move", 2 * size, cases::move_rows(count, dim, k));
  add_stream<MeansOfSums>(bench, "kmeans/means", Index{5} * k * dim, cases::means_of_sums(dim, k));
  add_stream<CenterDistances>(bench, "kmeans/distances", size, cases::center_distances(c));
}

}  // namespace

void add_stream_cases(Bench& bench) {
  for (const BenchmarkModel& model : resnet_models()) {
    (bench.in_bf16() ? add_batch_norms<Bf16> : add_batch_norms<float>)(bench, model);
    add_step_ends(bench, model);
    if (model.name == "resnet50") continue;  // its stem is resnet18's
    (bench.in_bf16() ? add_elementwise<Bf16> : add_elementwise<float>)(bench, model);
  }
  for (const BenchmarkModel& model : benchmark_models()) add_step_ends(bench, model);
  add_losses(bench);
  add_seeding_and_soft(bench);
  add_kmeans(bench);
}

}  // namespace parsimony::bench
