// The networks' convolutions, pools, dense layers and clustering, layer by layer.
#include "benchmarks/bench.h"
#include "benchmarks/shapes.h"
#include "engine/clustering/clusters.h"
#include "engine/error.h"
#include "tests/cases/cases.h"

namespace parsimony::bench {
namespace {

// For a `kind`, whose shape says whether there is a bias.
alignas(16) float present = 0;

template <class LayerShape, class Make>
auto at_batch(LayerShape shape, Make make) {
  return [=](int batch) {
    LayerShape smaller = shape;
    smaller.batch = batch;
    return make(smaller);
  };
}

template <class T>
void add_convolution(Bench& bench, const std::string& name, const ConvShape& s, bool first) {
  const Cost cost{2.0 * s.output_size() * s.patch(),
                  bytes_of<T>(s.input_size() + s.output_size()) + bytes_of(s.weight_size())};
  bench.add_operation(name + "/forward", ConvForwardOf<T>{.shape = s, .bias = &present}, cost,
                      s.batch, at_batch(s, cases::conv_forward));
  if (!first)
    bench.add_operation(name + "/input-gradient", ConvInputGradientOf<T>{.shape = s}, cost, s.batch,
                        at_batch(s, cases::conv_input_gradient));
  bench.add_operation(name + "/weight-gradient",
                      ConvWeightGradientOf<T>{.shape = s, .dbias = &present}, cost, s.batch,
                      at_batch(s, cases::conv_weight_gradient));
}

// cuDNN cannot fold in the ReLU, so it competes with the plain pool.
template <class T>
void add_pool(Bench& bench, const std::string& name, const PoolShape& s) {
  const Cost cost{1.0 * s.output_size() * s.window * s.window,
                  bytes_of<T>(s.input_size() + s.output_size())};
  bench.add_operation(name + "/forward", PoolForwardOf<T>{s, {}, {}, {}}, cost, s.batch,
                      at_batch(s, cases::pool_forward));
  bench.add_operation(name + "/backward", PoolBackwardOf<T>{s, {}, {}, {}, {}, {}}, cost, s.batch,
                      at_batch(s, [](const PoolShape& at) { return cases::pool_backward(at); }));
}

template <class T>
void add_lrn(Bench& bench, const std::string& name, const LrnShape& s, int batch) {
  const auto at = [=](int n) {
    LrnShape smaller = s;
    smaller.pixels = s.pixels / batch * n;
    return smaller;
  };
  bench.add_operation(name + "/forward", LrnForwardOf<T>{.shape = s},
                      {20.0 * s.elements(), bytes_of<T>(2 * s.elements())}, batch,
                      [=](int n) { return cases::lrn_forward(at(n)); });
  bench.add_operation(name + "/backward", LrnBackwardOf<T>{.shape = s},
                      {20.0 * s.elements(), bytes_of<T>(3 * s.elements())}, batch,
                      [=](int n) { return cases::lrn_backward(at(n)); });
}

void add_dense(Bench& bench, const std::string& name, int batch, BenchmarkModel::Dense layer) {
  const int inputs = layer.inputs, units = layer.units;
  if (bench.in_bf16())
    return add_convolution<Bf16>(bench, name, {batch, 1, 1, inputs, units, 1}, false);
  const Cost cost{2.0 * batch * inputs * units,
                  bytes_of(Index{inputs} * units + Index{batch} * (inputs + units))};
  const auto add = [&](const char* pass, const std::function<cases::Product(int)>& at) {
    const cases::Product p = at(batch);
    const Matmul kind{.rows = p.rows,
                      .columns = p.columns,
                      .depth = p.depth,
                      .a_transposed = p.a_transposed,
                      .b_transposed = p.b_transposed,
                      .bias = p.bias ? &present : nullptr,
                      .a_sums = p.a_transposed ? &present : nullptr};
    bench.add_operation(name + pass, kind, cost, batch,
                        [=](int n) { return cases::matmul(at(n)); });
  };
  add("/forward", [=](int n) { return cases::Product{n, units, inputs, false, true, true}; });
  add("/input-gradient", [=](int n) { return cases::Product{n, inputs, units}; });
  add("/weight-gradient", [=](int n) { return cases::Product{units, inputs, n, true}; });
}

template <class T>
void add_clustering(Bench& bench, const std::string& name, Rows image_rows, int batch, int k) {
  const Index size = batch * image_rows.size(), centers = Index{k} * image_rows.dim;
  const double product = 2.0 * size * k;
  const auto add = [&](const char* stage, const auto& kind, Cost cost,
                       Case (*make)(const cases::Clustering&), int used) {
    bench.add_operation(fmt::format("{}/{}", name, stage), kind, cost, batch, [=](int n) {
      return make({{n * image_rows.count, image_rows.dim, image_rows.interleave}, k, used});
    });
  };
  const Rows rows{batch * image_rows.count, image_rows.dim, image_rows.interleave};
  const Cost floor{product, bytes_of<T>(3 * size) + bytes_of(2 * centers)};
  add("assign", AssignOf<T>{.rows = rows, .k = k}, {product, bytes_of<T>(size) + bytes_of(centers)},
      cases::assign, k);
  add("update", UpdateCentersOf<T>{.rows = rows, .k = k},
      {1.0 * size, bytes_of<T>(size) + bytes_of(2 * centers)}, cases::update, k);
  add("penalty", ClusterPenaltyOf<T>{.rows = rows, .k = k},
      {4.0 * size, bytes_of<T>(2 * size) + bytes_of(centers)}, cases::penalty, k);
  add("loss", ClusterLossOf<T>{}, floor, cases::cluster_loss, k);
  add("loss-collapsed", ClusterLossOf<T>{}, floor, cases::cluster_loss, std::min(k, 3));
}

template <class T>
void add_layers(Bench& bench) {
  const std::map<std::string, ClusterMode> modes = {{"sample", ClusterMode::sample},
                                                    {"spatial", ClusterMode::spatial},
                                                    {"channel", ClusterMode::channel}};
  for (const BenchmarkModel& model : resnet_models()) {
    for (const auto& [layer, s] : model.convolutions)
      add_convolution<T>(bench, fmt::format("conv/{}/{}", model.name, layer), s, layer == "conv1");
    for (const auto& [layer, s] : model.pools)
      add_pool<T>(bench, fmt::format("pool/{}/{}", model.name, layer), s);
    const auto& [layer, s] = model.convolutions.back();
    for (const auto& [mode_name, mode] : modes)
      add_clustering<T>(bench, fmt::format("cluster/{}/{}/{}", model.name, mode_name, layer),
                        rows_of({1, s.out_height(), s.out_width(), s.filters}, mode), model.batch,
                        model.k);
  }
  for (const auto& [name, inputs, units] :
       {std::tuple{"query", 384, 384}, {"fc1", 384, 1536}, {"fc2", 1536, 384}})
    add_convolution<T>(bench, fmt::format("conv/dinov2-small/{}", name),
                       {16, 1, 257, inputs, units, 1}, false);
  add_convolution<T>(bench, "conv/depthwise/128", {32, 28, 28, 128, 128, 3, 1, 1, 128}, false);
  for (const BenchmarkModel& model : benchmark_models()) {
    const auto name = [&](const char* family, const std::string& layer) {
      return fmt::format("{}/{}/{}", family, model.name, layer);
    };
    for (const auto& [layer, s] : model.convolutions)
      add_convolution<T>(bench, name("conv", layer), s, layer == "conv1");
    for (auto [layer, s] : model.pools) {
      if (s.relu) add_pool<T>(bench, name("pool", layer + "-relu"), s);
      s.relu = false;
      add_pool<T>(bench, name("pool", layer), s);
    }
    for (const auto& [layer, s] : model.normalizations)
      add_lrn<T>(bench, name("lrn", layer), s, model.batch);
    for (const auto& [layer, dense] : model.dense)
      add_dense(bench, name("dense", layer), model.batch, dense);
    for (const auto& [mode_name, mode] : modes) {
      for (const auto& [layer, s] : model.convolutions)
        add_clustering<T>(bench, name("cluster", fmt::format("{}/{}", mode_name, layer)),
                          rows_of({1, s.out_height(), s.out_width(), s.filters}, mode), model.batch,
                          model.k);
    }
    for (const auto& [layer, dense] : model.dense)
      add_clustering<T>(bench, name("cluster", "sample/" + layer), {1, dense.units}, model.batch,
                        model.k);
  }
}

}  // namespace

void add_layer_cases(Bench& bench) {
  (bench.in_bf16() ? add_layers<Bf16> : add_layers<float>)(bench);
}

void add_custom_clustering(Bench& bench, const std::vector<int>& sizes) {
  const int rows = sizes[0], dim = sizes[1], k = sizes[2],
            interleave = sizes.size() > 3 ? sizes[3] : 1;
  if (rows % interleave != 0)
    throw Error("--shape: {} rows are not whole groups of {}", rows, interleave);
  check_tensor_size(1.0 * std::max(rows, k) * dim, "--shape");
  (bench.in_bf16() ? add_clustering<Bf16>
                   : add_clustering<float>)(bench,
                                            fmt::format("cluster/custom/{}x{}-k{}-i{}", rows, dim,
                                                        k, interleave),
                                            {interleave, dim, interleave}, rows / interleave, k);
}

}  // namespace parsimony::bench
