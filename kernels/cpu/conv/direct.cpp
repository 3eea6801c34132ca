// Convolution as implicit GEMM: output pixels x patch, times patch x filters.
//
// A thread copies one image's group into a zero-padded buffer. There one kernel row of a patch is
// contiguous, so the tile product reads patches in place. Kernel rows that meet only padding are
// skipped.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/direct.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/conv/kernels.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// The part of the padded, spread-out input that the outputs see.
struct Padded {
  int height, width;
  Index pitch;
  Range filled_rows;

  explicit Padded(const Correlation& op)
      : height((op.out.height - 1) * op.stride + op.kernel),
        width((op.out.width - 1) * op.stride + op.kernel),
        pitch(Index{width} * op.inputs()),
        filled_rows{op.pad, op.pad + (op.in.height - 1) * op.spread + 1} {}

  Index size() const { return height * pitch; }

  void fill(const Correlation& op, Index image, Index group, float* to) const {
    std::fill_n(to, size(), 0.0F);
    const int inputs = op.inputs();
    for (Index i = 0; i < op.in.height; ++i) {
      const Index row = i * op.spread + op.pad;
      if (row < 0 || row >= height) continue;
      const float* from =
          op.input + image * op.in.size() + i * op.in.width * op.in.channels + group * inputs;
      if (op.groups == 1 && op.spread == 1 && op.pad >= 0) {
        copy(from, Index{std::min(op.in.width, width - op.pad)} * inputs,
             to + row * pitch + op.pad * inputs);
        continue;
      }
      for (Index j = 0; j < op.in.width; ++j) {
        const Index column = j * op.spread + op.pad;
        if (column >= 0 && column < width)
          copy(from + j * op.in.channels, inputs, to + row * pitch + column * inputs);
      }
    }
  }
};

// For each group and panel of outputs: cells x inputs x panel_width.
struct WeightPanels {
  int count, cells, inputs;
  Scratch<float> values;

  WeightPanels(Context& context, const Correlation& op)
      : count(ceil_div(op.outputs(), panel_width)),
        cells(op.kernel * op.kernel),
        inputs(op.inputs()),
        values(context, Index{op.groups} * count * cells * inputs * panel_width) {
    context.parallel_for(Index{op.groups} * count, [&](Index item, int) {
      const int first = item % count * panel_width,
                width = std::min(panel_width, op.outputs() - first);
      for (int cell = 0; cell < cells; ++cell) {
        float* const to = at(item / count, item % count, cell);
        const auto from = [&](int i) { return op.weight_address(item / count, cell, i, first); };
        if (!op.flipped) transpose(width, inputs, from(0), Index{cells} * inputs, to, panel_width);
        for (int i = 0; op.flipped && i < inputs; ++i) copy(from(i), width, to + i * panel_width);
      }
    });
  }
  float* at(Index group, Index panel, Index cell) const {
    return &values[((group * count + panel) * cells + cell) * inputs * panel_width];
  }
};

void correlate(Context& context, const Correlation& op) {
  const int inputs = op.inputs(), outputs = op.outputs();
  const int run = op.kernel * inputs;
  const WeightPanels weights(context, op);
  const int panels = weights.count;
  const Padded padded(op);
  const ThreadScratch images(context, padded.size());
  context.parallel_for(Index{op.batch} * op.groups, [&](Index item, int thread) {
    const Index image = item / op.groups, group = item % op.groups;
    padded.fill(op, image, group, images[thread]);
    for (int panel = 0; panel < panels; ++panel) {
      const Index channel = group * outputs + panel * panel_width;
      for (Index row = 0; row < op.out.height; ++row) {
        const Index top = row * op.stride;
        const Index first = std::clamp<Index>(padded.filled_rows.begin - top, 0, op.kernel);
        const Index last = std::clamp<Index>(padded.filled_rows.end - top, 0, op.kernel);
        float* const c =
            op.output + image * op.out.size() + row * op.out.width * op.out.channels + channel;
        multiply(
            {.rows = op.out.width,
             .columns = std::min(panel_width, outputs - panel * panel_width),
             .steps = run,
             .runs = static_cast<int>(last - first),
             .a = {images[thread] + (top + first) * padded.pitch, op.stride * inputs, 1,
                   padded.pitch},
             .b = {weights.at(group, panel, first * op.kernel), panel_width, run * panel_width},
             .start = op.write == Write::accumulate
                          ? Product::Start{c, op.out.channels}
                          : Product::Start{op.bias ? op.bias + channel : nullptr, 0},
             .c = c,
             .c_row = op.out.channels});
      }
    }
  });
}

// Adds one image's patches^T * dy to a panel of sums (patch x panel_width). dy passes through L1
// in bands of rows, each used by every kernel row. One more row of sums is the bias gradient.
void add_panel_gradient(const Correlation& op, const Padded& padded, const float* image,
                        const float* dy, int columns, int band_rows, float* band, float* sums) {
  const int run = op.kernel * op.inputs();
  const Index band_pitch = Index{op.out.width} * panel_width;
  for (Index top = 0; top < op.out.height; top += band_rows) {
    const Index bottom = std::min<Index>(top + band_rows, op.out.height);
    for (Index pixel = 0; pixel < (bottom - top) * op.out.width; ++pixel) {
      copy(dy + (top * op.out.width + pixel) * op.out.channels, columns,
           band + pixel * panel_width);
    }
    constexpr float one = 1;
    float* bias_sums = sums + op.kernel * run * panel_width;
    multiply({.rows = 1,
              .columns = columns,
              .steps = static_cast<int>((bottom - top) * op.out.width),
              .a = {&one, 0, 0},
              .b = {band, panel_width},
              .start = {bias_sums},
              .c = bias_sums,
              .c_row = panel_width});
    for (Index r = 0; r < op.kernel; ++r) {
      const auto first_row_from = [&](Index padded_row) {
        return std::clamp(ceil_div<Index>(std::max<Index>(padded_row - r, 0), op.stride), top,
                          bottom);
      };
      const Index first = first_row_from(padded.filled_rows.begin);
      float* c = sums + r * run * panel_width;
      multiply({.rows = run,
                .columns = columns,
                .steps = op.out.width,
                .runs = static_cast<int>(first_row_from(padded.filled_rows.end) - first),
                .a = {image + (first * op.stride + r) * padded.pitch, 1, op.stride * op.inputs(),
                      op.stride * padded.pitch},
                .b = {band + (first - top) * band_pitch, panel_width, band_pitch},
                .start = {c, panel_width},
                .c = c,
                .c_row = panel_width});
    }
  }
}

void conv_weight_gradient(Context& context, const ConvWeightGradient& gradient) {
  const Correlation op = Correlation::of(gradient);
  const int patch = gradient.shape.patch(), outputs = op.outputs();
  const int panels = ceil_div(outputs, panel_width);
  const Index panel_size = Index{patch + 1} * panel_width;
  const int parts = std::min(context.threads(), op.batch);
  const int band_rows = std::max(1, 4096 / (op.out.width * panel_width));
  const Padded padded(op);
  const ThreadScratch images(context, padded.size());
  const ThreadScratch bands(context, Index{band_rows} * op.out.width * panel_width);
  const ThreadScratch sums(context, op.groups * panels * panel_size);
  context.parallel_for(parts, [&](Index part, int) {
    std::fill_n(sums[part], op.groups * panels * panel_size, 0.0F);
    const Range batch = split(op.batch, parts, part);
    for (Index item = batch.begin * op.groups; item < batch.end * op.groups; ++item) {
      const Index image = item / op.groups, group = item % op.groups;
      padded.fill(op, image, group, images[part]);
      for (int panel = 0; panel < panels; ++panel) {
        add_panel_gradient(
            op, padded, images[part],
            gradient.dy + image * op.out.size() + group * outputs + panel * panel_width,
            std::min(panel_width, outputs - panel * panel_width), band_rows, bands[part],
            sums[part] + (group * panels + panel) * panel_size);
      }
    }
  });
  context.parallel_for(op.groups * panels, [&](Index item, int) {
    float* total = sums[0] + item * panel_size;
    for (int part = 1; part < parts; ++part) add(sums[part] + item * panel_size, panel_size, total);
    const int first = item % panels * panel_width;
    const int columns = std::min(panel_width, outputs - first);
    const Index filter = item / panels * outputs + first;
    transpose(patch, columns, total, panel_width, gradient.dweight + filter * patch, patch);
    if (gradient.dbias) copy(total + patch * panel_width, columns, gradient.dbias + filter);
  });
}

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {

HWY_EXPORT(correlate);
void correlate_directly(Context& context, const Correlation& op) {
  HWY_DYNAMIC_DISPATCH(correlate)(context, op);
}

HWY_EXPORT(conv_weight_gradient);
void sum_patches_directly(Context& context, const ConvWeightGradient& op) {
  HWY_DYNAMIC_DISPATCH(conv_weight_gradient)(context, op);
}

}  // namespace parsimony::cpu
#endif
