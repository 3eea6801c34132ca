// A captured graph has the edges that it needs, and no others.
#include <set>

#include "kernels/cuda/launch.cuh"
#include "tests/engine/training.h"

namespace parsimony::cuda {
namespace {

struct Replaying {
  simt::Settings saved = std::exchange(simt::settings, {.order = simt::Order::random});
  Device device = unchecked_gpu();
  Buffer<float> values = Buffer<float>::zeros(device, 3);

  Replaying() = default;
  Replaying(const Replaying&) = delete;
  Replaying& operator=(const Replaying&) = delete;
  ~Replaying() { simt::settings = saved; }

  AnyOperation doubling(int from, int to) const {
    return AnyOperation::of(
        Scale{.count = 1, .scale = 2, .x = values.data() + from, .y = values.data() + to});
  }
  // What the last value became, over many replays from 1, 0, 0.
  std::set<float> outcomes(const Backend::Work& work) {
    const Backend::Work replay = device.capture(work);
    std::set<float> seen;
    for (int i = 0; i < 20; ++i) {
      values.upload(std::vector<float>{1, 0, 0});
      replay();
      seen.insert(values.download()[2]);
    }
    return seen;
  }
};

}  // namespace

TEST_CASE_METHOD(Replaying, "a missing edge changes a replay's result", "[emulator]") {
  const bool declared = GENERATE(true, false);
  AnyOperation second = doubling(1, 2);
  if (!declared) second.access = Access().writes(values.data() + 2);
  CHECK(outcomes([&] {
          device.run(doubling(0, 1));
          device.run(second);
        }) == (declared ? std::set<float>{4} : std::set<float>{0, 4}));
}

TEST_CASE_METHOD(Replaying, "a launch that declares nothing keeps its place", "[emulator]") {
  CHECK(outcomes([&] {
          device.run(doubling(0, 1));
          device.run(doubling(0, 2));
          for_each(context_of(device.backend()), 1,
                   [all = values.data()](Index) { all[0] = all[1] + all[2]; });
          device.run(doubling(0, 2));
        }) == std::set<float>{8});
}

TEST_CASE_METHOD(Replaying, "operations take turns at scratch space that is too large to copy",
                 "[emulator]") {
  const auto through_scratch = [&](int from, int to) {
    AnyOperation operation = doubling(from, to);
    operation.cuda = [from, to, all = values.data()](Context& context) {
      const Scratch<float> large(context.workspace(), 20 << 20);
      for_each(context, 1,
               [=, at = large.data()](Index) { *at = all[from] + static_cast<float>(to); });
      for_each(context, 1, [=, at = large.data()](Index) { all[to] = *at; });
    };
    return operation;
  };
  CHECK(outcomes([&] {
          device.run(through_scratch(0, 1));
          device.run(through_scratch(0, 2));
        }) == std::set<float>{3});
}

TEST_CASE_METHOD(Replaying, "a step with branches has the eager step's bits in any order",
                 "[emulator]") {
  TrainingOptions options{
      .batch = 4,
      .cluster = {.mode = GENERATE(from_range(cluster_modes)), .k = 3, .reseed_every = 0}};
  const Network network = cifarnet({1, 8, 8, 3}, 4, {0.1F, 0.5F});
  Training replayed(device, network, options);
  replayed.after(1);
  const std::size_t eager_bytes = device.reserved_bytes();
  replayed.after(2);
  simt::settings.order = simt::Order::reverse;  // the clustering as late, and as early, as can be
  const TensorFile actual = replayed.after(1);
  CHECK(device.reserved_bytes() <= eager_bytes + device.backend().spare_limit());
  options.replay = false;
  CHECK(differing_bits(actual, Training(device, network, options).after(4)) == "");
}

}  // namespace parsimony::cuda
