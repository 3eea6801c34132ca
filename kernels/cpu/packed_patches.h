// A convolution's patches, as the lines of a matrix that is never stored whole.
#pragma once

#include <vector>

#include "kernels/cpu/context.h"
#include "kernels/cpu/correlation.h"

namespace parsimony::cpu {

// A line is a position of the window, (image, i, j), and holds the taps (r, s, channel).
struct PatchMatrix {
  int batch;
  Sliding down, across;
  int channels, group_channels;

  Index lines() const { return Index{batch} * down.positions * across.positions; }
  int taps() const { return down.taps * across.taps * group_channels; }

  struct Position {
    int image, i, j;
  };
  Position position(Index line) const {
    const auto row = static_cast<int>(line) / across.positions;
    return {row / down.positions, row % down.positions, static_cast<int>(line) % across.positions};
  }
  void advance(Position& at) const {
    if (++at.j < across.positions) return;
    at.j = 0;
    if (++at.i == down.positions) at.i = 0, ++at.image;
  }

  // Taps that are contiguous in the image: values `begin` to `end`, counted from the window's cell
  // (r, s). They go to `place`.
  struct Run {
    int r, s, begin, end, place;
  };
  std::vector<Run> runs_of(Range some) const {
    const int cells = group_channels == channels ? across.taps : 1, length = cells * group_channels;
    std::vector<Run> runs;
    for (auto tap = static_cast<int>(some.begin); tap < some.end;
         tap = (tap / length + 1) * length) {
      const int cell = tap / length * cells, begin = tap % length;
      runs.push_back({cell / across.taps, cell % across.taps, begin,
                      static_cast<int>(std::min<Index>(length, begin + some.end - tap)),
                      static_cast<int>(tap - some.begin)});
    }
    return runs;
  }

  // The part of a run that lies inside the image. It may be empty.
  struct Inside {
    Index offset;
    int place, count;
  };
  Inside inside(const Position& at, const Run& run) const {
    const int y = down.first + at.i * down.stride + run.r,
              x = across.first + at.j * across.stride + run.s;
    const int begin = std::max(run.begin, -x * group_channels),
              end = std::min(run.end, (across.size - x) * group_channels);
    if (y < 0 || y >= down.size || end <= begin) return {0, 0, 0};
    return {((Index{at.image} * down.size + y) * across.size + x) * channels + begin,
            run.place + begin - run.begin, end - begin};
  }
};

}  // namespace parsimony::cpu
