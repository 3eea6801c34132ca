// What can be known about the CUDA kernels' speed without a GPU.
#include <fmt/format.h>

#include <set>

#include "benchmarks/shapes.h"
#include "engine/clustering/clusters.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/product/tile_layout.h"
#include "tests/cases/cases.h"
#include "tests/simt/simt.h"
#include "tests/support.h"

namespace parsimony::cuda {
namespace {

// A warp's access is served 128 bytes at a time, and each such phase must touch 32 banks.
template <class Address>
bool conflict_free(int floats, const Address& address_of_lane) {
  for (int first = 0; first < 32; first += 32 / floats) {
    std::set<int> banks;
    for (int i = 0; i < 32; ++i)
      banks.insert((address_of_lane(first + i / floats) + i % floats) % 32);
    if (banks.size() < 32) return false;
  }
  return true;
}

template <class Layout>
void check_layout() {
  constexpr int per_line = Layout::cells / 4;
  CHECK(conflict_free(
      4, [](int lane) { return Layout::place(lane / per_line, lane % per_line * 4); }));
  for (int depth = 0; depth < (Layout::by_depth ? 1 : 4); ++depth)
    CHECK(conflict_free(Layout::by_depth ? 4 : 1,
                        [&](int lane) { return Layout::at(lane / 4, lane % 4 * 4 + depth); }));
}

// Changes the emulator's settings until the end of the scope.
struct Emulating {
  simt::Settings saved;

  explicit Emulating(const simt::Settings& settings)
      : saved(std::exchange(simt::settings, settings)) {}
  Emulating(const Emulating&) = delete;
  Emulating& operator=(const Emulating&) = delete;
  ~Emulating() { simt::settings = saved; }
};

// An operation's launches on a card with 132 multiprocessors. A launch past its limits throws.
template <class Op>
std::vector<simt::Launch> launches_of(const Op& operation, Precision precision, int capability) {
  const Emulating card({.multiprocessors = 132, .capability = capability});
  Device device = unchecked_gpu({.precision = precision});
  std::vector<simt::Launch> launches;
  simt::settings.dry_run = &launches;
  device.run(operation);
  return launches;
}

simt::Traffic traffic_of(const Case& make) {
  const Emulating card({});
  Device device = unchecked_gpu();
  Operands operands(device);
  const AnyOperation operation = make(operands);
  simt::Traffic traffic;
  simt::settings.audit = &traffic;
  device.run(operation);
  return traffic;
}

__global__ void strided_kernel(float* to, int step) {
  store(dynamic_shared() + lane_id() * step, 1.0F);
  store(to + lane_id() * step, 1.0F);
}

}  // namespace

TEST_CASE("tiles are written and read without bank conflicts", "[emulator]") {
  CHECK_FALSE(conflict_free(1, [](int lane) { return lane * 32; }));
  check_layout<TileLayout<128, Contiguous::depth>>();
  check_layout<TileLayout<32, Contiguous::depth>>();
  check_layout<TileLayout<128, Contiguous::outer>>();
  check_layout<TileLayout<32, Contiguous::outer>>();
}

TEST_CASE("the audit sees bank conflicts and broken sectors", "[emulator]") {
  const std::size_t step = GENERATE(1, 2);
  const Emulating card({});
  Device device = unchecked_gpu();
  const Buffer<float> values(device, 64);
  simt::Traffic traffic;
  simt::settings.audit = &traffic;
  launch(context_of(device.backend()), strided_kernel, {1, 32, 64}, values.data(),
         static_cast<int>(step));
  CHECK(traffic.bank_cycles == step * traffic.least_bank_cycles);
  CHECK(traffic.sector_bytes == step * traffic.stored_bytes);
}

TEST_CASE("the special kernels have no bank conflicts, and store whole sectors", "[emulator]") {
  std::vector<std::pair<std::string, Case>> all = {
      {"wgmma forward", cases::conv_forward({4, 8, 8, 96, 128, 3, 1, 1})},
      {"wgmma weights", cases::conv_weight_gradient({4, 16, 8, 96, 128, 3, 1, 1})},
      {"long rows", cases::assign({{96, 2048}, 96})},
      {"channel rows", cases::assign({{512, 256, 32}, 96})},
      {"short rows", cases::assign({{512, 32}, 96})},
      {"update", cases::update({{512, 64, 32}, 96})},
      {"dense", cases::matmul({96, 64, 256, false, true, true})},
      {"pool", cases::pool_backward({2, 8, 8, 32, Pooling::max, 3, 2, true})}};
  for (const ConvShape& s : std::vector<ConvShape>{{3, 32, 32, 3, 32, 5, 1, 2},
                                                   {3, 16, 16, 32, 32, 5, 1, 2},
                                                   {3, 8, 8, 32, 64, 5, 1, 2},
                                                   {1, 32, 32, 3, 16, 3, 1, 1},
                                                   {3, 16, 16, 16, 16, 3, 1, 1}}) {
    const std::string name = fmt::format("direct, {} to {}", s.channels, s.filters);
    all.emplace_back(name + ", forward", cases::conv_forward(s));
    all.emplace_back(name + ", weights", cases::conv_weight_gradient(s));
    if (s.channels > 3) all.emplace_back(name + ", input", cases::conv_input_gradient(s));
  }
  for (const auto& [name, make] : all) {
    const simt::Traffic traffic = traffic_of(make);
    CAPTURE(name);
    CHECK(traffic.least_bank_cycles + traffic.stored_bytes > 0);
    CHECK(traffic.bank_cycles == traffic.least_bank_cycles);
    CHECK(traffic.sector_bytes == traffic.stored_bytes);
  }
}

TEST_CASE("the bfloat16 tiles have no bank conflicts, and store whole sectors", "[emulator]") {
  const Emulating card({.capability = GENERATE(80, 90)});
  Device device = unchecked_gpu({.precision = Precision::bf16});
  for (const auto make : {cases::conv_forward, cases::conv_weight_gradient}) {
    Operands operands(device);
    const AnyOperation operation = make({2, 8, 8, 64, 128, 3, 1, 1})(operands);
    simt::Traffic traffic;
    simt::settings.audit = &traffic;
    device.run(operation);
    simt::settings.audit = nullptr;
    CHECK(traffic.least_bank_cycles > 0);
    CHECK(traffic.bank_cycles == traffic.least_bank_cycles);
    CHECK(traffic.sector_bytes == traffic.stored_bytes);
  }
}

TEST_CASE("a card without bfloat16 says so, and is not passed over for the CPU", "[emulator]") {
  const Emulating card({.capability = 75});
  CHECK_ERROR(Device(DeviceChoice::automatic, {.precision = Precision::bf16}), "has no bfloat16");
}

TEST_CASE("a newer card with an older card's code chooses no kernel that the code lacks",
          "[emulator]") {
  const Emulating card({.capability = GENERATE(86, 90), .newest_code = 75});
  CHECK_ERROR(unchecked_gpu({.precision = Precision::bf16}), "an older card's code");
  Device device = unchecked_gpu({.own_kernels = true});
  CHECK(device.backend().precision() == Precision::fp32);
  Operands operands(device);
  for (const Case& make :
       {cases::conv_forward({4, 9, 10, 52, 124, 3, 1, 1}), cases::assign({{2000, 64}, 96})}) {
    for (const std::string& name : candidates_of(device, make(operands)))
      CHECK(family_of(name) == "fma");
  }
  const AnyOperation attention = cases::attend({1, 70, 1, 64})(operands);
  CHECK(candidates_of(device, attention) == std::vector<std::string>{"fma"});

  const CandidateList choices = device.backend().list_candidates(attention);
  choices.run(choices.position_of("mma"));
  CHECK_THROWS(device.backend().synchronize());  // it has trapped
}

TEST_CASE("a card before Ampere multiplies by FMAs alone, without bank conflicts", "[emulator]") {
  const Emulating card({.capability = 75});
  Device device = unchecked_gpu({.own_kernels = true});
  for (const Case& make :
       {cases::conv_forward({2, 8, 8, 32, 64, 3, 1, 1}), cases::matmul({128, 64, 64, false, true}),
        cases::assign({{512, 32}, 96})}) {
    Operands operands(device);
    const AnyOperation operation = make(operands);
    for (const std::string& name : candidates_of(device, operation))
      CHECK((family_of(name) == "fma" || name == "assign-few-rows"));
    simt::Traffic traffic;
    simt::settings.audit = &traffic;
    device.run(operation);
    simt::settings.audit = nullptr;
    CHECK(traffic.least_bank_cycles > 0);
    CHECK(traffic.bank_cycles == traffic.least_bank_cycles);
  }
}

TEST_CASE("a smaller launch does not lower the limit that a captured one needs", "[emulator]") {
  const Emulating card({});
  Device device = unchecked_gpu();
  const Buffer<float> values = Buffer<float>::zeros(device, 32);
  device.capture([&] {
    for (const std::size_t floats : {20000, 10000})
      launch(context_of(device.backend()), strided_kernel, {1, 32, floats}, values.data(), 1);
  })();
  CHECK(values.download() == std::vector<float>(32, 1));
}

TEST_CASE("the paper's layers fit each kind of card, and keep most of it busy", "[emulator]") {
  const Precision precision = GENERATE(Precision::tf32, Precision::fp32);
  const int capability = GENERATE(75, 86, 90);
  const auto most_blocks = [&](const auto& operation) {
    std::size_t blocks = 0;
    for (const simt::Launch& launch : launches_of(operation, precision, capability)) {
      if (launch.shared_bytes > 0) blocks = std::max(blocks, launch.blocks.count());
    }
    return blocks;
  };
  for (const BenchmarkModel& model : benchmark_models()) {
    for (const auto& [name, s] : model.convolutions) {
      CAPTURE(model.name, name, capability);
      CHECK(most_blocks(ConvForward{s, nullptr, nullptr, nullptr, nullptr}) >= 50);
      CHECK(most_blocks(ConvInputGradient{s, nullptr, nullptr, nullptr}) >= 50);
      CHECK(most_blocks(ConvWeightGradient{s, nullptr, nullptr, nullptr, nullptr}) >= 50);
      for (const ClusterMode mode :
           {ClusterMode::sample, ClusterMode::spatial, ClusterMode::channel}) {
        const Rows rows = rows_of({s.batch, s.out_height(), s.out_width(), s.filters}, mode);
        CHECK(most_blocks(Assign{rows, model.k, nullptr, nullptr, nullptr}) >= 25);
        CHECK(most_blocks(UpdateCenters{
                  rows, model.k, nullptr, nullptr, {}, nullptr, nullptr, nullptr}) >= 25);
      }
    }
  }
}

}  // namespace parsimony::cuda
