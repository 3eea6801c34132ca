// The table's rows for arithmetic, batch normalisation, and the newer ends of a step.
#pragma once

#include <fmt/format.h>

#include "tests/kernels/table.h"

namespace parsimony {

inline void add_arithmetic(Table& table) {
  table.push_back({"", [](Operands& o) { return Fill{1001, 3, o.output("y", 1001)}; }});
  for (const Write write : {Write::overwrite, Write::accumulate}) {
    for (const Operator op : {Operator::add, Operator::subtract, Operator::multiply}) {
      for (const Index period : {1, 37, 18500})
        table.push_back({"", [=](Operands& o) {
                           return Combine{op,
                                          18500,
                                          period,
                                          o.normal(18500),
                                          o.normal(period),
                                          o.output("y", 18500, write),
                                          write};
                         }});
    }
    for (const Axes axes : {Axes{1, 3001, 1}, Axes{3, 600, 20}, Axes{5, 7, 1}}) {
      table.push_back({"", [=](Operands& o) {
                         return Reduce{axes, 0.5F, o.normal(axes.size()),
                                       o.output("y", axes.reduced_size(), write), write};
                       }});
      table.push_back({"", [=](Operands& o) {
                         return Broadcast{axes, 0.5F, o.normal(axes.reduced_size()),
                                          o.output("y", axes.size(), write), write};
                       }});
    }
  }
}

inline std::vector<float> shifted(std::vector<float> values, float by) {
  for (float& value : values) value += by;
  return values;
}

// No parts: with the running statistics.
inline Normalization normalization(Operands& o, int rows, int channels, int parts, bool relu) {
  std::vector<float> moments;
  for (int part = 0; part < parts; ++part) {
    for (const auto& some :
         {o.random(channels), shifted(o.random(channels), 50), std::vector{40.0F + part}})
      moments.insert(moments.end(), some.begin(), some.end());
  }
  return {rows,
          channels,
          o.normal(Index{rows} * channels),
          o.normal(channels),
          o.normal(channels),
          o.state("running mean", o.random(channels)),
          o.state("running variance", shifted(o.random(channels), 9)),
          parts > 0 ? o.input(moments) : nullptr,
          parts,
          relu};
}

inline void add_batch_norm(Table& table) {
  for (const auto& sizes : {std::array{1, 1}, {1100, 16}, {70, 7}, {37, 200}}) {
    const int rows = sizes[0], channels = sizes[1];
    const Index size = Index{rows} * channels;
    const std::string name = fmt::format("{} x {}", rows, channels);
    table.push_back({name, [=](Operands& o) {
                       return ChannelMoments{rows, channels, o.input(shifted(o.random(size), 300)),
                                             o.output("moments", ChannelMoments::size(channels))};
                     }});
    for (int form = 0; form < 4; ++form) {
      const auto of = [=](Operands& o) {
        return normalization(o, rows, channels, form % 3, form > 0);
      };
      const auto optional = [=](Operands& o) { return form >= 2 ? o.normal(size) : nullptr; };
      table.push_back({name, [=](Operands& o) {
                         return Normalize{of(o), optional(o), o.output("y", size)};
                       }});
      table.push_back({name, [=](Operands& o) {
                         return NormalizeSums{of(o), optional(o), o.normal(size),
                                              o.output("dweight", channels),
                                              o.output("dbias", channels)};
                       }});
      table.push_back({name, [=](Operands& o) {
                         return NormalizeBackward{
                             of(o),
                             optional(o),
                             o.normal(size),
                             o.normal(channels),
                             o.normal(channels),
                             form < 3 ? o.output("dx", size) : nullptr,
                             form >= 2 ? o.output("dresidual", size) : nullptr};
                       }});
    }
  }
}

inline void add_modern_steps(Table& table) {
  const Schedule cosine{.rate = 0.3, .warm_up = 9, .cosine_steps = 20};
  table.push_back({"Nesterov", [=](Operands& o) {
                     return SgdStep{1000,
                                    300,
                                    cosine,
                                    0.9F,
                                    0.1F,
                                    o.input(std::vector<Index>{5}),
                                    o.normal(1000),
                                    o.state("velocity", o.random(1000)),
                                    o.state("weights", o.random(1000)),
                                    true};
                   }});
  table.push_back({"", [=](Operands& o) {
                     return AdamWStep{1001,
                                      300,
                                      cosine,
                                      0.9F,
                                      0.99F,
                                      1e-8F,
                                      0.1F,
                                      o.input(std::vector<Index>{12}),
                                      o.normal(1001),
                                      o.state("mean", o.random(1001)),
                                      o.state("mean square", shifted(o.random(1001), 9)),
                                      o.state("weights", o.random(1001))};
                   }});
  for (const bool staged : {false, true}) {
    table.push_back({"resized crops", [=](Operands& o) {
                       constexpr Index size = Index{9} * 11 * 3;
                       std::vector<std::uint8_t> pixels(5 * size);
                       for (std::size_t i = 0; i < pixels.size(); ++i)
                         pixels[i] = Random{}.below(i, 256);
                       return GatherBatch{4,
                                          9,
                                          11,
                                          3,
                                          5,
                                          o.input(pixels),
                                          o.input(std::vector{4, 3, 2, 1, 0}),
                                          o.normal(size),
                                          o.normal(size),
                                          nullptr,
                                          4,
                                          2,
                                          true,
                                          {true, 0, 0.3F},
                                          {7},
                                          o.output("x", 4 * size),
                                          o.output<int>("labels", 4),
                                          staged};
                     }});
  }
}

}  // namespace parsimony
