// One table of cases checks every operation on every device against the reference. Sizes are
// ragged, and large enough to reuse each buffer and to take each path.
#include <fmt/format.h>

#include "tests/kernels/table.h"

namespace parsimony {
namespace {

constexpr std::array writes = {Write::overwrite, Write::accumulate};

void add_convolutions(Table& table) {
  for (const ConvShape& s :
       std::vector<ConvShape>{{2, 9, 11, 3, 32, 5, 1, 2},
                              {3, 8, 8, 32, 32, 5, 1, 2},
                              {2, 7, 9, 32, 64, 5, 1, 2},
                              {1, 5, 3, 48, 16, 5, 1, 2},
                              {1, 27, 23, 3, 96, 11, 4, 0},
                              {1, 19, 19, 3, 8, 11, 4, 2},
                              {2, 6, 7, 32, 160, 5, 1, 2, 2},
                              {2, 5, 5, 72, 136, 3, 1, 1},
                              {3, 7, 6, 6, 9, 3, 2, 1, 3},
                              {5, 17, 16, 4, 4, 1},
                              {2, 6, 6, 1, 7, 2, 3, 2},
                              {1, 1, 1, 1, 1, 1},
                              {2, 9, 8, 8, 12, 1, 2},
                              {1, 6, 5, 128, 144, 3, 1, 1},
                              {2, 5, 7, 16, 32, 3},
                              // Depthwise, and with two filters for each channel.
                              {2, 7, 6, 19, 19, 3, 1, 1, 19},
                              {1, 8, 7, 3, 6, 5, 2, 2, 3},
                              {1, 3, 5, 24, 16, 1},
                              // For the GPU's direct kernels.
                              {3, 16, 16, 32, 32, 5, 1, 2},
                              {1, 28, 28, 16, 16, 3, 1, 1},
                              {3, 14, 14, 16, 48, 5, 1, 2},
                              {5, 7, 7, 64, 64, 3, 1, 1},
                              {5, 37, 35, 3, 16, 3, 1, 1},
                              {1, 28, 28, 1, 64, 5, 1, 2},
                              // For wgmma's three widths.
                              {4, 9, 8, 32, 160, 5, 1, 2, 2},
                              {4, 9, 10, 52, 124, 3, 1, 1},
                              {4, 35, 31, 3, 64, 7, 2, 3},
                              {4, 17, 17, 64, 100, 3, 2, 1},
                              // Few tiles and a long depth, so that each width is split.
                              {2, 8, 8, 60, 60, 3, 1, 1},
                              {2, 8, 8, 92, 92, 3, 1, 1},
                              {2, 8, 8, 100, 100, 3, 1, 1},
                              {2, 16, 16, 16, 60, 3, 1, 1},
                              {2, 16, 16, 16, 92, 3, 1, 1},
                              {2, 16, 16, 16, 100, 3, 1, 1}}) {
    const std::string name = fmt::format("{} x {} x {} x {} to {}, kernel {}", s.batch, s.height,
                                         s.width, s.channels, s.filters, s.kernel);
    for (const auto make :
         {cases::conv_forward, cases::conv_input_gradient, cases::conv_weight_gradient})
      table.push_back({name, make(s), true});
    if (s.output_size() * s.patch() < 500'000)
      table.push_back({name, cases::conv_added_gradient(s), true});
  }
}

// Past one of the CPU's packed blocks, in each direction.
void add_large_products(Table& table) {
  for (const ConvShape& s : {ConvShape{1, 3, 3, 530, 540, 1}, {1, 24, 25, 24, 16, 1}}) {
    for (const auto make :
         {cases::conv_forward, cases::conv_added_gradient, cases::conv_weight_gradient})
      table.push_back({"past a block", make(s), true});
  }
}

void add_dense(Table& table) {
  for (const auto& size : {std::array{1, 1, 1}, {37, 10, 65}, {5, 131, 300}, {70, 33, 1100}}) {
    const int rows = size[0], columns = size[1], depth = size[2];
    const std::string name = fmt::format("{} x {} x {}", rows, columns, depth);
    for (int form = 0; form < 4; ++form) {
      table.push_back(
          {name, cases::matmul({rows, columns, depth, form % 2 == 1, form >= 2, true}), true});
      for (const Write write : writes)
        table.push_back(
            {name, cases::matmul({rows, columns, depth, form % 2 == 1, form >= 2, false, write}),
             true});
    }
    for (const Write write : writes) {
      table.push_back({name, cases::column_sum(4 * depth + 1, columns, write)});
      table.push_back({name, cases::scale_rows(rows, columns, write)});
      table.push_back({name, cases::transpose(3, rows, columns, write)});
    }
  }
}

void add_pools(Table& table) {
  for (const Pooling kind : {Pooling::max, Pooling::average}) {
    for (const PoolShape& s : std::vector<PoolShape>{{3, 8, 8, 32, kind, 3, 2, true},
                                                     {2, 7, 9, 20, kind, 3, 2},
                                                     {2, 6, 7, 3, kind, 1, 2, true},
                                                     {1, 2, 1, 67, kind, 3, 2},
                                                     {2, 11, 6, 96, kind, 4, 1, true},
                                                     {2, 13, 13, 16, kind, 3, 2, true},
                                                     {2, 8, 7, 8, kind, 3, 2, true, 1, false},
                                                     {2, 6, 5, 3, kind, 3, 2, false, 1},
                                                     {1, 8, 9, 4, kind, 2, 2, false, 0, false},
                                                     {1, 8, 8, 4, kind, 3, 2, false, 0, false},
                                                     {1, 7, 6, 4, kind, 5, 3, false, 2}}) {
      const std::string name =
          fmt::format("{} x {} x {}, window {}", s.height, s.width, s.channels, s.window);
      const int pixels = s.height * s.width;
      table.push_back({name, cases::pool_forward(s)});
      table.push_back({name, cases::pool_backward(s)});
      for (const Rows rows :
           {Rows{s.batch, pixels * s.channels}, Rows{s.batch * pixels, s.channels},
            Rows{s.batch * s.channels, pixels, s.channels}})
        table.push_back(
            {fmt::format("{}, pulling {} rows", name, rows.count), cases::pool_backward(s, rows)});
    }
  }
}

void add_elementwise(Table& table) {
  for (const Index n : {1, 37, 20000}) {
    const std::string name = fmt::format("{} values", n);
    for (const Activation f : {Activation::relu, Activation::elu, Activation::sigmoid}) {
      table.push_back({name, cases::activate(f, n)});
      table.push_back({name, cases::activate_backward(f, n)});
    }
    for (const auto make : {cases::scale, cases::widen, cases::narrow}) {
      for (const Write write : writes) table.push_back({name, make(n, write)});
    }
    for (const auto make : {cases::fill, cases::dropout, cases::squared_error})
      table.push_back({name, make(n)});
    table.push_back({name, cases::sgd_step(n, {0.5, 0.8, 3})});
  }
  for (const LrnShape s : {LrnShape{7, 96}, LrnShape{3, 2}, LrnShape{5, 19, 3, 0.5F, 0.6F, 2},
                           LrnShape{.pixels = 9, .channels = 12, .relu = true},
                           LrnShape{.pixels = 2, .channels = 7, .relu = true}}) {
    table.push_back({"", cases::lrn_forward(s)});
    table.push_back({"", cases::lrn_backward(s)});
  }
}

void add_arithmetic(Table& table) {
  for (const Write write : writes) {
    for (const Operator op : {Operator::add, Operator::subtract, Operator::multiply}) {
      for (const Index period : {1, 37, 18500})
        table.push_back({"", cases::combine(op, 18500, period, write)});
    }
    for (const Axes axes : {Axes{1, 3001, 1}, Axes{3, 600, 20}, Axes{5, 7, 1}}) {
      table.push_back({"", cases::reduce(axes, write)});
      table.push_back({"", cases::broadcast(axes, write)});
    }
  }
}

void add_batch_norm(Table& table) {
  for (const auto& [rows, channels] : {std::pair{1, 1}, {1100, 16}, {70, 7}, {37, 200}}) {
    const std::string name = fmt::format("{} x {}", rows, channels);
    table.push_back({name, cases::channel_moments({rows, channels})});
    for (int form = 0; form < 4; ++form) {
      const cases::BatchNorm layer{.rows = rows,
                                   .channels = channels,
                                   .parts = form % 3,
                                   .relu = form > 0,
                                   .residual = form >= 2,
                                   .wants_dx = form < 3};
      for (const auto make : {cases::normalize, cases::normalize_sums, cases::normalize_backward})
        table.push_back({name, make(layer)});
    }
  }
}

void add_losses(Table& table) {
  for (const auto& [rows, columns] : {std::pair{3, 1}, {45, 10}, {9, 200}}) {
    const std::string name = fmt::format("{} x {}", rows, columns);
    table.push_back({name, cases::cross_entropy(rows, columns)});
    for (const Write write : writes)
      table.push_back({name, cases::decov(rows, columns, write), true});
  }
}

void add_step_ends(Table& table) {
  const Schedule cosine{.rate = 0.3, .warm_up = 9, .cosine_steps = 20};
  table.insert(table.end(), {{"plain", cases::gather(7, 21, 19, {})},
                             {"shifts", cases::gather(7, 21, 19, {true, 3})},
                             {"resized crops", cases::gather(4, 9, 11, {true, 0, 0.3F})},
                             {"balanced", cases::gather(7, 9, 11, {true}, false, true)},
                             {"staged", cases::gather(4, 9, 11, {true, 0, 0.3F}, true)},
                             {"Nesterov", cases::sgd_step(1000, cosine, true)},
                             {"", cases::adamw_step(1001, cosine)},
                             {"", cases::finish_step(40)}});
}

void add_clustering(Table& table) {
  using cases::Clustering;
  for (const Clustering& c :
       std::vector<Clustering>{{{100, 64}, 100},
                               {{37, 10}, 100, 3, 3, EmptyRule::shrink, Write::accumulate},
                               {{5, 1}, 3},
                               {{1, 7}, 1},
                               {{9, 3025}, 7},
                               {{12, 8200}, 20, 3},
                               {{30, 300}, 140, 140, 9},
                               {{1100, 32}, 100, 100, 3},
                               {{1301, 32}, 9, 2, 0.5F, EmptyRule::shrink},
                               {{600, 96}, 200, 200, 6},
                               {{700, 3}, 300},
                               {{530, 260}, 5},
                               {{96, 169, 32}, 20, 20, 6},
                               {{64, 1024, 32}, 10, 3},
                               {{35, 300, 7}, 6, 6, 9, EmptyRule::keep, Write::accumulate},
                               {{640, 64, 64}, 30},
                               {{300, 50, 12}, 41, 41, 6},
                               {{140, 600}, 150, 150, 20},
                               {{5000, 8}, 3}}) {
    const std::string name = fmt::format("{} rows of {}, interleave {}, k {}", c.rows.count,
                                         c.rows.dim, c.rows.interleave, c.k);
    table.push_back({name, cases::assign(c), true});
    for (const auto make : {cases::update, cases::penalty, cases::cluster_loss})
      table.push_back({name, make(c)});
    const Rows rows = c.rows;
    for (const bool first : {true, false})
      table.push_back({name, cases::nearest_distance(rows, first)});
    const int few = std::min(c.k, rows.size() > 30000 ? 3 : 37);
    for (const int kept_every : {3, 100}) {
      std::vector<bool> replace(few);
      for (int k = 0; k < few; ++k) replace[k] = k % kept_every != kept_every - 1;
      table.push_back({name, cases::seed_centers(rows, replace)});
    }
    table.push_back({name, cases::copy_row(rows)});
    table.push_back({name, cases::draw_row(rows.count)});
  }
}

void add_kmeans(Table& table) {
  for (const auto& [count, dim, width, k] :
       {std::array{1, 1, 16, 1}, {53, 37, 48, 70}, {101, 300, 32, 9}, {9, 1100, 96, 140}}) {
    const std::string name = fmt::format("{} rows of {}, width {}, k {}", count, dim, width, k);
    const cases::Clustering c{{count, dim}, k, k, 3};
    table.push_back({name, cases::assign_exactly(c), true});
    for (const Case& make :
         {cases::encode(count, dim, width), cases::assign_by_codes(c, width),
          cases::magnitude_range(c.rows.size()), cases::move_rows(count, dim, std::min(k, 9)),
          cases::means_of_sums(dim, std::min(k, 9)), cases::center_distances(c)})
      table.push_back({name, make});
  }
  table.push_back({"channels", cases::assign_exactly({{40, 20, 8}, 9}), true});
  if (!testing_cuda()) table.push_back({"in bytes", cases::assign({{2101, 130}, 140, 140, 3})});
}

void add_soft(Table& table) {
  for (const cases::Clustering& c :
       std::vector<cases::Clustering>{{{300, 32}, 100, 100, 2},
                                      {{9, 700}, 5, 3, 2, EmptyRule::shrink},
                                      {{21, 3}, 150, 4, 2}}) {
    const std::string name = fmt::format("{} rows of {}, k {}", c.rows.count, c.rows.dim, c.k);
    for (const float temperature : {0.0F, 0.5F})
      table.push_back({name, cases::soft_assign(c, temperature)});
    table.push_back({name, cases::soft_assign_backward(c)});
    table.push_back({name, cases::soft_update(c)});
    for (const bool last : {true, false})
      table.push_back({name, cases::soft_update_backward(c, last)});
  }
}

void add_transformer(Table& table) {
  for (const AttentionShape s :
       {AttentionShape{1, 1, 1, 1}, {2, 17, 3, 7}, {1, 64, 2, 32}, {1, 131, 2, 64}}) {
    const std::string name = fmt::format("{} tokens, heads of {}", s.tokens, s.head_size);
    for (const Case& make : {cases::attend(s), cases::attend_backward(s)})
      table.push_back({.name = name, .make = make, .has_products = true, .rounds_inside = true});
    table.push_back({name, cases::attend_once(s)});
  }
  for (const cases::Linear& layer : {cases::Linear{1, 1, 1},
                                     {13, 37, 70, true, true},
                                     {11, 20, 35, true, true, false, true},
                                     {7, 1100, 33, false, false, true},
                                     {202, 24, 8, true, false, true},
                                     {5, 300, 131}}) {
    const std::string name = fmt::format("{} x {} to {}", layer.rows, layer.inputs, layer.outputs);
    table.push_back({name, cases::fused_linear(layer), true});
    table.push_back({name, cases::byte_linear(layer)});
  }
  table.push_back({"no sum saturates", cases::largest_bytes(4096)});
  table.push_back({.name = "scores whose exponentials overflow",
                   .make = cases::attend({1, 100, 1, 16}, 7),
                   .rounds_inside = true});
  for (const auto& [rows, width] : {std::pair{1, 3}, {70, 37}, {131, 384}}) {
    const std::string name = fmt::format("{} x {}", rows, width);
    for (const auto make : {cases::layer_norm, cases::scaled_sum, cases::scaled_sum_backward})
      table.push_back({name, make(rows, width)});
    for (const Write write : writes) {
      table.push_back({name, cases::layer_norm_backward(rows, width, write)});
      table.push_back({name, cases::copy_runs(rows, width, write)});
      for (const bool by_tanh : {false, true})
        table.push_back(
            {name, cases::gelu(Index{rows} * width, write == Write::accumulate, by_tanh)});
    }
  }
  table.insert(table.end(),
               {{"", cases::resizing_matrix(5, 3, 8)}, {"", cases::gather_rows(7, 1100)}});
}

Table whole_table() {
  Table table;
  for (const auto add :
       {add_convolutions, add_dense, add_pools, add_elementwise, add_losses, add_step_ends,
        add_clustering, add_kmeans, add_soft, add_arithmetic, add_batch_norm, add_transformer})
    add(table);
  if (!testing_cuda()) add_large_products(table);
  return table;
}

// A real card may lack wgmma or tensor cores, and cuDNN need not fill all its places.
void check_all_reached(const Coverage& coverage) {
  if (rows_apart() > 1) return;
  const std::string unreached = coverage.unreached();
  if (testing_cuda() && !test_device().backend().description().starts_with("emulated")) {
    if (!unreached.empty()) WARN("not run on this card: " << unreached);
  } else {
    CHECK(unreached == "");
  }
}

}  // namespace

TEST_CASE("every operation matches the reference", "[device][table]") {
  const Table table = whole_table();
  Coverage coverage;
  check_table(table, {.precision = Precision::fp32}, 0, &coverage);
  check_table(table, {.precision = test_precisions().back()}, 1, &coverage);
  if (testing_cuda()) check_table(table, {.precision = Precision::tf32}, 0, &coverage);
  check_all_reached(coverage);
}

TEST_CASE("every operation on bfloat16 matches the reference", "[device][table][bf16]") {
  if (!tests_bf16()) return skip("this card has no bfloat16");
  Table table = whole_table();
  Coverage coverage;
  check_table(table, {.precision = Precision::bf16}, 0, &coverage);
  std::erase_if(table, [count = 0](const Row&) mutable { return ++count % 7 != 0; });
  check_table(table, {.precision = Precision::bf16}, 1, &coverage);
  check_all_reached(coverage);
}

TEST_CASE("a trial passes each operation's kernel, and fails one that writes nothing",
          "[device][trials]") {
  std::vector<Precision> precisions = test_precisions();
  if (tests_bf16()) precisions.push_back(Precision::bf16);
  const Table table = whole_table();
  for (const Precision precision : precisions) {
    Device device = test_device({.precision = precision});
    for (std::size_t i = 0; i < table.size(); i += rows_apart()) {
      const Row& row = table[i];
      if (precision == Precision::tf32 ? !row.has_products
                                       : precision == Precision::bf16 && !row.make.is_typed())
        continue;
      Operands sample(device);
      INFO(row.make(sample).name << ": " << row.name << ", " << device.backend().description());
      CHECK(error_on_trial(device, row, true) < 0.7);
      CHECK(error_on_trial(device, row, false) > 1);
    }
  }
}

TEST_CASE("a candidate that no row reaches is found") {
  Coverage coverage;
  check_table({{"", cases::conv_forward({1, 4, 4, 2, 2, 1})}}, {.precision = Precision::fp32}, 0,
              &coverage);
  CHECK(coverage.unreached().find(testing_cuda() ? "ConvForward direct"
                                                 : "ConvForward winograd-4") != std::string::npos);
}

TEST_CASE("every operation has a row, and touches only what it says") {
  std::set<std::string> names;
  for (const Row& row : whole_table()) {
    Device device(open_reference_backend());
    Operands operands(device);
    const std::string name = row.make(operands).name;
    names.insert(name);
    CAPTURE(name, row.name);
    CHECK(undeclared_access(row) == "");
    if (row.make.is_typed() && !row.has_products)
      CHECK(undeclared_access(row, Precision::bf16) == "");
  }
  CHECK(names == std::set<std::string>{PARSIMONY_OPERATIONS});
}

TEST_CASE("an access that leaves out an array is found") {
  const auto declaring = [](bool reads, bool writes) {
    return undeclared_access(
        {"", [=](Operands& o) {
           const Scale op{.count = 9, .x = o.normal(9), .y = o.output("y", 9)};
           AnyOperation any = AnyOperation::of(op);
           any.access = Access().reads(op.x, reads ? 9 : 8).writes(op.y, writes ? 9 : 8);
           return any;
         }});
  };
  CHECK(declaring(true, true) == "");
  CHECK(declaring(false, true) == "a read");
  CHECK(declaring(true, false) == "a write");
}

TEST_CASE("the GPU's general kernels match the reference", "[.general]") {
  Table table;
  for (const auto add : {add_convolutions, add_dense, add_pools, add_elementwise, add_clustering})
    add(table);
  for (Row& row : table) row.has_products = true, row.only_chosen = true;
  check_table(table, {.precision = Precision::tf32, .disabled = FastPaths().set()}, 0);
}

TEST_CASE("each family of kernels runs on a card before Ampere", "[.turing]") {
  Table table;
  for (const ConvShape& s : std::vector<ConvShape>{
           {1, 7, 7, 16, 32, 3, 1, 1}, {1, 6, 6, 3, 32, 5, 1, 2}, {1, 5, 5, 4, 72, 2, 2}}) {
    for (const auto make :
         {cases::conv_forward, cases::conv_input_gradient, cases::conv_weight_gradient})
      table.push_back({"", make(s), true});
  }
  for (const Rows rows : {Rows{70, 16}, Rows{20, 80, 4}})
    table.push_back({"", cases::cluster_loss({rows, 9}), true});
  table.push_back({"", cases::matmul({37, 10, 65}), true});
  for (const Case& make : {cases::attend({1, 70, 1, 64}), cases::attend_backward({1, 70, 1, 64})})
    table.push_back({"", make, true});
  table.push_back({"", cases::soft_assign({{70, 16}, 9, 9, 2}, 0.5F), true});
  for (const Precision precision : test_precisions())
    check_table(table, {.precision = precision}, 0);
}

TEST_CASE("misaligned arrays give the same results", "[device][table]") {
  Table table;
  for (const auto add : {add_pools, add_elementwise}) add(table);
  const cases::Clustering channels{{64, 20, 32}, 5}, pixels{{200, 32}, 5};
  table.insert(table.end(), {{"channels", cases::cluster_loss(channels)},
                             {"pixels", cases::cluster_loss(pixels)}});
  check_table(table, {.precision = Precision::fp32}, 1);
}

TEST_CASE("cuDNN's convolution matches the reference", "[.cudnn]") {
  Table table;
  add_convolutions(table);
  for (const Precision precision : test_precisions())
    check_table(table, {.precision = precision, .conv = ConvProvider::cudnn}, 0);
  if (tests_bf16())
    check_table(table, {.precision = Precision::bf16, .conv = ConvProvider::cudnn}, 0);
}

}  // namespace parsimony
