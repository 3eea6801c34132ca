// cuDNN's heuristics answer for a card that is only described, so this needs none.
#include <fmt/format.h>

#include "benchmarks/shapes.h"
#include "kernels/cuda/runtime/cudnn_plans.h"
#include "tests/support.h"

namespace parsimony::cuda {
namespace {

struct Card {
  const char* name;
  int capability, multiprocessors, shared_kib, threads;

  std::string json() const {
    return fmt::format(
        R"({{"deviceName": "{}", "deviceVer": {}, "multiProcessorCount": {}, "maxSharedMemoryPerBlockOptin": {},
            "maxThreadsPerSM": {}, "warpSize": 32, "maxSharedMemoryPerBlock": 49152,
            "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536, "regsPerBlock": 65536,
            "maxCtasPerSM": 16, "maxThreadsPerBlock": 1024, "maxBlockSize": [1024, 1024, 64],
            "maxGridSize": [2147483647, 65535, 65535], "totalGlobalMem": 16000000000, "l2CacheSize": 4194304,
            "smClockRateKHz": 1500000, "memClockRateKHz": 5000000, "supportCoopLaunch": 1, "isTccDriver": 0,
            "pciDeviceId": 0, "cudaDeviceId": 0, "driverVer": {}}})",
        name, 10 * capability, multiprocessors, shared_kib << 10, threads, CUDART_VERSION);
  }
};

}  // namespace

TEST_CASE("cuDNN has an engine for each of our graphs on each kind of card", "[.engines]") {
  const Card card =
      GENERATE(Card{"T4", 75, 40, 64, 1024}, Card{"A100", 80, 108, 163, 2048},
               Card{"RTX 3090", 86, 82, 99, 1536}, Card{"RTX 4090", 89, 128, 99, 1536},
               Card{"H100", 90, 132, 227, 2048}, Card{"B200", 100, 148, 227, 2048},
               Card{"RTX 5090", 120, 170, 99, 1536});
  const float bias = 0;
  std::vector<BenchmarkModel> models = benchmark_models();
  std::ranges::copy(resnet_models(), std::back_inserter(models));
  models.push_back({.name = "dinov2-small",
                    .convolutions = {{"patches", {16, 224, 224, 3, 384, 14, 14}},
                                     {"mlp", {16 * 257, 1, 1, 384, 1536, 1}}}});
  for (const BenchmarkModel& model : models) {
    for (const auto& [layer, shape] : model.convolutions) {
      for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
        if (precision != Precision::fp32 && card.capability < 80) continue;
        for (const auto& [pass, added] :
             {std::pair<ConvPass, const float*>{ConvPass::forward, nullptr},
              {ConvPass::forward, &bias},
              {ConvPass::input_gradient, nullptr},
              {ConvPass::weight_gradient, nullptr}}) {
          const Element element = precision == Precision::bf16 ? Element::bf16 : Element::fp32;
          const std::optional<int> engines = count_engines(
              card.json(), {shape, pass, element, nullptr, nullptr, nullptr, added}, precision);
          if (!engines) return skip("it needs cuDNN 9.8");
          INFO(fmt::format("{}: {} {}, pass {}, precision {}, bias {}", card.name, model.name,
                           layer, static_cast<int>(pass), static_cast<int>(precision),
                           added != nullptr));
          CHECK(*engines > 0);
        }
      }
    }
  }
}

TEST_CASE("a graph that no engine takes is found", "[.engines]") {
  const ConvCall fewer_channels_than_groups{
      {1, 8, 8, 2, 4, 3, 1, 1, 4}, ConvPass::forward, Element::fp32, nullptr, nullptr, nullptr};
  CHECK(count_engines(Card{"H100", 90, 132, 227, 2048}.json(), fewer_channels_than_groups,
                      Precision::tf32)
            .value_or(0) == 0);
}

}  // namespace parsimony::cuda
