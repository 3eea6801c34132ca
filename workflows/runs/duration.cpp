#include "workflows/runs/duration.h"

#include <chrono>

#include "datasets/image_files.h"
#include "engine/clustering/points.h"
#include "engine/ops/inference.h"
#include "workflows/runs/precision.h"
#include "workflows/runs/setup.h"

namespace parsimony {
namespace {

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// A whole network reaches about two thirds of the rate of one large product.
double flops_a_second(Device& device, bool in_bytes) {
  constexpr int rows = 512, width = 512;
  const std::vector<float> ones(Index{rows} * width, 1);
  const Tensor x(device, {.n = rows, .c = width}, ones),
      bias(device, {.c = width}, std::span(ones).first(width));
  Tape tape(device, Tape::Mode::inference);
  double least = INFINITY;
  for (int turn = 0; turn < 4; ++turn)
    least =
        std::min(least, seconds_of([&] {
                   ops::fused_linear(tape, x, {.weight = x, .bias = bias, .in_bytes = in_bytes});
                 }));
  return 2.0 * rows * width * width / least * 2 / 3;
}

std::string duration_in_words(double seconds) {
  if (seconds < 50) return counted(5 * std::lround(std::ceil(seconds / 5)), "second");
  if (seconds < 5400) return counted(std::lround(seconds / 60), "minute");
  return counted(std::lround(seconds / 3600), "hour");
}

}  // namespace

void note_duration(const Settings& settings, Device& device, const std::vector<ImageFile>& files,
                   double passes, double flops_for_names) {
  constexpr double of_a_moment = 1e10;  // operations
  const Decoding decoding = read_options(settings, device).decoding;
  const int side = ReadOptions{.image_size = settings.data.image_size}.side(),
            count = static_cast<int>(files.size());
  const double flops =
      flops_for_names +
      passes * count * make_network(settings, {1, side, side, 3}, 2).forward_flops();
  if (device.backend().kind() != "cpu" || flops < of_a_moment) return;
  std::vector<ImageFile> sample;
  for (const int i : some_indices(count, 2, 0)) sample.push_back(files[i]);
  std::vector<std::string> unreadable;
  const double to_decode = seconds_of([&] {
    decode_good_images(sample, {side, side, 3},
                       {.threads = settings.device.threads, .decoding = decoding}, unreadable);
  });
  const bool in_bytes = precision_of_features(settings, device) == PrecisionChoice::int8;
  note("time:   about {} for {} with {}{}",
       duration_in_words(flops / flops_a_second(device, in_bytes) +
                         to_decode * count / static_cast<double>(sample.size())),
       counted(count, "image"), settings.model.name + (flops_for_names > 0 ? " and SigLIP" : ""),
       passes > 1 ? "" : ", or less if it has seen them before");
}

}  // namespace parsimony
