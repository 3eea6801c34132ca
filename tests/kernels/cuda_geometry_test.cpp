// What can be known about the CUDA kernels' speed without a GPU.
#include <set>

#include "benchmarks/shapes.h"
#include "kernels/cuda/tile_layout.h"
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

// The blocks of an operation's first launch on an H100.
std::size_t blocks_of(const Operation& operation, Precision precision) {
  std::vector<simt::Launch> launches;
  const simt::Settings saved =
      std::exchange(simt::settings, {.multiprocessors = 132, .dry_run = &launches});
  Device(DeviceChoice::cuda, {.precision = precision}).run(operation);
  simt::settings = saved;
  return launches.at(0).blocks.count();
}

}  // namespace

TEST_CASE("tiles are written and read without bank conflicts", "[emulator]") {
  CHECK_FALSE(conflict_free(1, [](int lane) { return lane * 32; }));
  check_layout<TileLayout<128, Contiguous::depth>>();
  check_layout<TileLayout<32, Contiguous::depth>>();
  check_layout<TileLayout<128, Contiguous::outer>>();
  check_layout<TileLayout<32, Contiguous::outer>>();
}

TEST_CASE("every convolution of the paper fills 132 multiprocessors", "[emulator]") {
  const Precision precision = GENERATE(Precision::tf32, Precision::fp32);
  for (const PaperModel& model : paper_models()) {
    for (const auto& [name, s] : model.convolutions) {
      CAPTURE(model.name, name);
      CHECK(blocks_of(ConvForward{s, nullptr, nullptr, nullptr, nullptr}, precision) >= 132);
      CHECK(blocks_of(ConvInputGradient{s, nullptr, nullptr, nullptr}, precision) >= 132);
      CHECK(blocks_of(ConvWeightGradient{s, nullptr, nullptr, nullptr, nullptr}, precision) >= 132);
    }
  }
}

}  // namespace parsimony::cuda
