// Convolution as implicit GEMM, in NHWC with weights in filter, row, column, channel order.
//
//   forward           y[pixel, f]     = sum_tap     patches[pixel, tap] * weight[f, tap]
//   input gradient    dx[pixel, c]    = sum_(r,s,f) dy[pixel - (r, s), f] * weight[f, r, s, c]
//   weight gradient   dweight[f, tap] = sum_pixel   patches[pixel, tap] * dy[pixel, f]
//
// This file chooses a kernel and sets up the products. tile_product.cuh and wgmma_tile.cuh say what
// blocks and threads do. Small images have kernels of their own: see direct_conv.h.
#include "kernels/cuda/conv_sources.cuh"
#include "kernels/cuda/direct_conv.h"
#include "kernels/cuda/product.cuh"

namespace parsimony::cuda {

// output[pixel, column] = sum_tap patches[pixel, tap] * weight[column, tap], in each group.
void correlate(Context& context, const Patches& patches, const float* weight, int groups,
               const ImageOutput& output) {
  const int columns = output.group_channels, depth = patches.tap_count;
  const Product<SumOverCells<Patches>, SumOverCells<Matrix>, ImageOutput> p{
      .groups = groups,
      .rows = patches.pixel_count,
      .columns = columns,
      .depth = depth,
      .a = {patches},
      .b = {Matrix::of(weight, columns, depth, depth, columns * depth)},
      .output = output};
  if (p.a.vectors && p.b.vectors && suits_wgmma(context, groups, p.rows, columns, depth))
    return multiply_with_wgmma(context, p);
  multiply(context, p);
}

// Three channels cannot be copied 16 bytes at a time, so they are given a fourth of zeros.
bool lacks_a_channel(const Context& context, const ConvShape& s) {
  return context.may_use(FastPath::direct) && s.channels == 3 && s.groups == 1 &&
         s.input_size() / 3 * 4 < max_tensor_elements;
}

ConvShape with_four_channels(ConvShape s) {
  s.channels = 4;
  return s;
}

void add_a_channel(Context& context, const float* from, Index count, float* to) {
  for_each(context, count / 3, [=] __device__(Index i) {
    store(to + 4 * i, Pack<4>{{from[3 * i], from[3 * i + 1], from[3 * i + 2], 0}});
  });
}

void run(Context& context, const ConvForward& op) {
  if (context.cudnn()) return context.cudnn()->run(op);
  if (run_direct(context, op) || run_first_layer(context, op)) return;
  const ConvShape& s = op.shape;
  if (lacks_a_channel(context, s)) {
    const ConvShape wider = with_four_channels(s);
    const Scratch<float> x(context.workspace(), wider.input_size()),
        weight(context.workspace(), wider.weight_size());
    add_a_channel(context, op.x, s.input_size(), x.data());
    add_a_channel(context, op.weight, s.weight_size(), weight.data());
    return run(context, ConvForward{wider, x.data(), weight.data(), op.bias, op.y});
  }
  const int line = s.out_width() * s.filters;
  correlate(context, Patches(s, op.x), op.weight, s.groups,
            {op.y,
             op.bias,
             {s.out_height(), s.out_width()},
             {s.out_height() * line, line, s.filters},
             s.group_filters()});
}

// Along one axis, the inputs phase, phase + stride, ... are reached only by every stride-th tap.
// For them the input gradient is a correlation of dy with those taps, last first. Taking the phases
// one by one multiplies no zeros.
struct Phase {
  int last_tap;
  Sliding over_dy;

  Phase(const ConvShape& s, int phase, int inputs, int outputs) {
    const int first_tap = (phase + s.pad) % s.stride,
              taps = std::max(ceil_div(s.kernel - first_tap, s.stride), 0);
    last_tap = first_tap + (taps - 1) * s.stride;
    over_dy = {outputs, ceil_div(inputs - phase, s.stride), taps, 1,
               (phase + s.pad) / s.stride - (taps - 1)};
  }
};

// turned[channel, r, s, f], for a phase's taps and each group's filters.
void turn_weights(Context& context, const ConvShape& s, const float* weight, const Phase& down,
                  const Phase& across, float* turned) {
  const int filters = s.group_filters(), channels = s.group_channels(),
            taps = down.over_dy.taps * across.over_dy.taps;
  if (taps == 0) return;
  const TripleDivisor by_tap(taps, filters);
  const Divisor by_channels(channels), by_columns(across.over_dy.taps);
  for_each(context, Index{s.channels} * taps * filters, [=] __device__(Index i) {
    const auto [line, tap, filter] = by_tap.split(static_cast<int>(i));
    const auto [group, channel] = by_channels.divide(line);
    const auto [r, c] = by_columns.divide(tap);
    const int row = down.last_tap - r * s.stride, column = across.last_tap - c * s.stride;
    turned[i] =
        weight[(((group * filters + filter) * s.kernel + row) * s.kernel + column) * channels +
               channel];
  });
}

void run(Context& context, const ConvInputGradient& op) {
  if (context.cudnn()) return context.cudnn()->run(op);
  if (run_direct(context, op)) return;
  const ConvShape& s = op.shape;
  const Scratch<float> turned(context.workspace(), s.weight_size());
  const int line = s.width * s.channels;
  for (int y = 0; y < std::min(s.stride, s.height); ++y) {
    for (int x = 0; x < std::min(s.stride, s.width); ++x) {
      const Phase down(s, y, s.height, s.out_height()), across(s, x, s.width, s.out_width());
      turn_weights(context, s, op.weight, down, across, turned.data());
      correlate(context, Patches(op.dy, s.batch, down.over_dy, across.over_dy, s.filters, s.groups),
                turned.data(), s.groups,
                {op.dx + (y * line + x * s.channels),
                 nullptr,
                 {down.over_dy.positions, across.over_dy.positions},
                 {s.height * line, s.stride * line, s.stride * s.channels},
                 s.group_channels()});
    }
  }
}

void run(Context& context, const ConvWeightGradient& op) {
  if (context.cudnn()) return context.cudnn()->run(op);
  const CanWait until_the_optimizer(context);
  if (run_direct(context, op) || run_first_layer(context, op)) return;
  const ConvShape& s = op.shape;
  if (lacks_a_channel(context, s)) {
    const ConvShape wider = with_four_channels(s);
    const Scratch<float> x(context.workspace(), wider.input_size()),
        dweight(context.workspace(), wider.weight_size());
    add_a_channel(context, op.x, s.input_size(), x.data());
    run(context, ConvWeightGradient{wider, x.data(), op.dy, dweight.data(), op.dbias});
    return for_each(context, s.weight_size(),
                    [to = op.dweight, from = dweight.data()] __device__(Index i) {
                      to[i] = from[i + static_cast<int>(i) / 3];
                    });
  }
  const Patches patches(s, op.x, op.dbias ? context.constants()->ones : nullptr);
  const int rows = s.patch() + (op.dbias ? 1 : 0), filters = s.group_filters(),
            pixels = patches.pixel_count;
  const WeightOutput output{op.dweight, op.dbias, s.patch(), filters};
  if (patches.vectors && pixels % 4 == 0 && suits_wgmma(context, s.groups, rows, filters, pixels)) {
    const Scratch<float> by_filter(context.workspace(), s.output_size());
    run(context, Transpose{1, pixels, s.filters, op.dy, by_filter.data()});
    return multiply_with_wgmma(
        context, Product<SumOverLines<Patches>, SumOverCells<Matrix>, WeightOutput>{
                     s.groups,
                     rows,
                     filters,
                     pixels,
                     {patches},
                     {Matrix::of(by_filter.data(), filters, pixels, pixels, filters * pixels)},
                     output});
  }
  multiply(context, Product<SumOverLines<Patches>, SumOverLines<Matrix>, WeightOutput>{
                        s.groups,
                        rows,
                        filters,
                        pixels,
                        {patches},
                        {Matrix::of(op.dy, pixels, filters, s.filters, filters)},
                        output});
}

}  // namespace parsimony::cuda
