// One table of cases checks every operation on every device against the reference. Sizes are
// ragged, and large enough to reuse each buffer and to take each path.
#include <fmt/format.h>

#include "tests/kernels/resnet_rows.h"

namespace parsimony {
namespace {

constexpr std::array writes = {Write::overwrite, Write::accumulate};

void add_convolutions(Table& table) {
  for (const ConvShape& s : std::vector<ConvShape>{{2, 9, 11, 3, 32, 5, 1, 2},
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
                                                   {4, 17, 17, 64, 100, 3, 2, 1}}) {
    const std::string name = fmt::format("{} x {} x {} x {} to {}, kernel {}", s.batch, s.height,
                                         s.width, s.channels, s.filters, s.kernel);
    for (const auto make :
         {cases::conv_forward, cases::conv_input_gradient, cases::conv_weight_gradient})
      table.push_back({name, make(s), true});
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
    const Index count = Index{rows} * columns;
    for (const Write write : writes) {
      table.push_back({name, [=](Operands& o) {
                         return ColumnSum{4 * depth + 1, columns,
                                          o.normal(Index{4 * depth + 1} * columns),
                                          o.output("sums", columns, write), write};
                       }});
      table.push_back({name, [=](Operands& o) {
                         return ScaleRows{
                             rows,           columns,         -2,
                             o.normal(rows), o.normal(count), o.output("y", count, write),
                             write};
                       }});
      table.push_back(
          {name, [=](Operands& o) {
             return Transpose{
                 3, rows, columns, o.normal(3 * count), o.output("y", 3 * count, write), write};
           }});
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
      table.push_back({name, [=](Operands& o) {
                         return Activate{f, n, o.normal(n, 4), o.output("y", n)};
                       }});
      table.push_back({name, [=](Operands& o) {
                         return ActivateBackward{f, n, o.normal(n), o.normal(n), o.output("dx", n)};
                       }});
    }
    for (const Write write : writes)
      table.push_back({name, [=](Operands& o) {
                         return Scale{n, -3, o.normal(n), o.output("y", n, write), write};
                       }});
    table.push_back({name, [=](Operands& o) {
                       return Dropout{
                           n, 0.3F, {5}, o.input<Index>({9}), 11, o.normal(n), o.output("y", n)};
                     }});
    table.push_back({name, [=](Operands& o) {
                       return SquaredError{n,    o.normal(n),         o.normal(n),
                                           0.1F, o.output("loss", 1), o.output("dy", n)};
                     }});
    table.push_back({name, [=](Operands& o) {
                       return SgdStep{n,
                                      n * 2 / 3,
                                      {0.5, 0.8, 3},
                                      0.9F,
                                      0.1F,
                                      o.input<Index>({10}),
                                      o.normal(n),
                                      o.state("velocity", o.random(n)),
                                      o.state("weights", o.random(n))};
                     }});
  }
  for (const LrnShape s : {LrnShape{7, 96}, LrnShape{3, 2}, LrnShape{5, 19, 3, 0.5F, 0.6F, 2},
                           LrnShape{.pixels = 9, .channels = 12, .relu = true},
                           LrnShape{.pixels = 2, .channels = 7, .relu = true}}) {
    const Index n = Index{s.pixels} * s.channels;
    table.push_back({"", [=](Operands& o) {
                       return LrnForward{s, o.normal(n, 50), o.output("y", n)};
                     }});
    table.push_back({"", [=](Operands& o) {
                       return LrnBackward{s, o.normal(n, 50), o.normal(n), o.output("dx", n)};
                     }});
  }
}

void add_losses(Table& table) {
  for (const Rows size : {Rows{3, 1}, Rows{45, 10}, Rows{9, 200}}) {
    const std::string name = fmt::format("{} x {}", size.count, size.dim);
    std::vector<int> labels(size.count);
    for (int i = 0; i < size.count; ++i) labels[i] = i % 4 == 1 ? -1 : Random{}.below(i, size.dim);
    table.push_back({name, [=](Operands& o) {
                       return SoftmaxCrossEntropy{size.count,
                                                  size.dim,
                                                  o.normal(size.size(), 40),
                                                  o.input(labels),
                                                  0.25F,
                                                  o.output("loss", 1),
                                                  o.output("accuracy", 1),
                                                  o.output("dlogits", size.size())};
                     }});
    for (const Write write : writes) {
      table.push_back({name,
                       [=](Operands& o) {
                         return DeCov{size.count,
                                      size.dim,
                                      o.normal(size.size()),
                                      0.5F,
                                      o.output("loss", 1),
                                      o.output("dh", size.size(), write),
                                      write};
                       },
                       true});
    }
  }
}

void add_step_ends(Table& table) {
  for (const Augmentation augmentation : {Augmentation{}, Augmentation{true, 3}}) {
    table.push_back({"", [=](Operands& o) {
                       constexpr Index size = Index{21} * 19 * 3;
                       std::vector<std::uint8_t> pixels(5 * size);
                       for (std::size_t i = 0; i < pixels.size(); ++i)
                         pixels[i] = Random{}.below(i, 256);
                       return GatherBatch{7,
                                          21,
                                          19,
                                          3,
                                          5,
                                          o.input(pixels),
                                          o.input<int>({4, 0, -1, 2, 2}),
                                          o.normal(size, 50),
                                          o.normal(size),
                                          o.input<Index>({3}),
                                          9,
                                          2,
                                          augmentation.flip,
                                          augmentation,
                                          {8},
                                          o.output("x", 7 * size),
                                          o.output<int>("labels", 7)};
                     }});
  }
  table.push_back({"", [](Operands& o) {
                     return FinishStep{
                         40, o.normal(40), o.state("totals", std::vector<double>(40, 2)),
                         o.state<Index>("step", {6}), o.state<Index>("diverged", {0})};
                   }});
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
    for (const bool first : {true, false}) {
      table.push_back({name, [=](Operands& o) {
                         return NearestDistance{
                             rows, o.normal(rows.size()), o.normal(rows.dim), first,
                             o.state("distances",
                                     std::vector(rows.count, 2.0F * static_cast<float>(rows.dim)))};
                       }});
    }
    const int few = std::min(c.k, rows.size() > 30000 ? 3 : 37);
    for (const int kept_every : {3, 100}) {
      std::vector<bool> replace(few);
      for (int k = 0; k < few; ++k) replace[k] = k % kept_every != kept_every - 1;
      table.push_back({name, [=](Operands& o) {
                         return SeedCenters{rows,
                                            o.normal(rows.size()),
                                            replace,
                                            {7},
                                            o.state("centers", o.random(Index{few} * rows.dim))};
                       }});
    }
    table.push_back(
        {name, [=](Operands& o) {
           return CopyRow{rows, o.normal(rows.size()), rows.count / 2, o.output("row", rows.dim)};
         }});
  }
}

void add_soft(Table& table) {
  for (const cases::Clustering& c :
       std::vector<cases::Clustering>{{{300, 32}, 100, 100, 2},
                                      {{9, 700}, 5, 3, 2, EmptyRule::shrink},
                                      {{21, 3}, 150, 4, 2}}) {
    const std::string name = fmt::format("{} rows of {}, k {}", c.rows.count, c.rows.dim, c.k);
    const Index cells = Index{c.rows.count} * c.k, size = Index{c.k} * c.rows.dim;
    for (const float temperature : {0.0F, 0.5F}) {
      table.push_back({name, [=](Operands& o) {
                         const cases::ClusteredRows made = cases::clustered_rows(c);
                         return SoftAssign{c.rows.count,
                                           c.rows.dim,
                                           c.k,
                                           o.input(made.x),
                                           o.input(made.centers),
                                           temperature,
                                           o.output("p", cells),
                                           o.output("sharpness", 1),
                                           o.output("cost", 1),
                                           o.output<int>("counts", c.k),
                                           o.output("weights", c.k)};
                       }});
    }
    table.push_back({name, [=](Operands& o) {
                       return SoftAssignBackward{c.rows.count, c.k, o.normal(cells), o.normal(1),
                                                 o.state("dp", o.random(cells))};
                     }});
    const auto clusters = [=](Operands& o) {
      std::vector<float> weights(c.k);
      for (int k = 0; k < c.k; ++k) weights[k] = static_cast<float>(k % 3) / 2;
      return SoftClusters{c.k, c.rows.dim, o.input(weights), o.normal(size), {0.7F, c.empty}};
    };
    table.push_back({name, [=](Operands& o) {
                       float* centers = o.state("centers", o.random(size));
                       return SoftUpdate{clusters(o),
                                         centers,
                                         o.input<float>({4e4F}),
                                         0.5F,
                                         centers,
                                         o.output("penalty", 1),
                                         o.input(std::vector(c.k, 2)),
                                         o.state("hits", std::vector<Index>(c.k, 1))};
                     }});
    for (const bool last : {true, false}) {
      table.push_back({name, [=](Operands& o) {
                         return SoftUpdateBackward{clusters(o),
                                                   o.normal(size),
                                                   last,
                                                   0.3F,
                                                   o.state("gradient", o.random(size)),
                                                   o.output("pull", size),
                                                   o.output("offset", c.k)};
                       }});
    }
  }
}

Table whole_table() {
  Table table;
  for (const auto add :
       {add_convolutions, add_dense, add_pools, add_elementwise, add_losses, add_step_ends,
        add_clustering, add_soft, add_arithmetic, add_batch_norm, add_modern_steps})
    add(table);
  return table;
}

}  // namespace

TEST_CASE("every operation matches the reference", "[device][table]") {
  const Table table = whole_table();
  check_table(table, {.precision = Precision::fp32}, 0);
  check_table(table, {.precision = test_precisions().back()}, 1);
  if (testing_cuda()) check_table(table, {.precision = Precision::tf32}, 0);
}

TEST_CASE("every operation has a row, and touches only what it says") {
  std::set<std::string> names = {"DrawRow"};  // it answers on the host, and has a test of its own
  for (const Row& row : whole_table()) {
    Device device(open_reference_backend());
    Operands operands(device);
    const std::string name = row.make(operands).name;
    names.insert(name);
    CAPTURE(name, row.name);
    CHECK(undeclared_access(row) == "");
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
  for (Row& row : table) row.has_products = true;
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

TEST_CASE("convolution without Winograd matches the reference", "[table]") {
  Table table;
  add_convolutions(table);
  check_table(table, {.precision = Precision::fp32, .conv = ConvProvider::gemm}, 0);
}

TEST_CASE("cuDNN's convolution matches the reference", "[.cudnn]") {
  Table table;
  add_convolutions(table);
  for (const Precision precision : test_precisions())
    check_table(table, {.precision = precision, .conv = ConvProvider::cudnn}, 0);
}

}  // namespace parsimony
