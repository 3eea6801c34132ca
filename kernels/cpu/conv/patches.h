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
  // (r, s). They lie `offset` past the window's corner, and go to `place`.
  struct Run {
    int r, s, begin, end, offset, place;
  };
  std::vector<Run> runs_of(Range some) const {
    const int cells = group_channels == channels ? across.taps : 1, length = cells * group_channels;
    std::vector<Run> runs;
    for (auto tap = static_cast<int>(some.begin); tap < some.end;
         tap = (tap / length + 1) * length) {
      const int r = tap / length * cells / across.taps, s = tap / length * cells % across.taps,
                begin = tap % length;
      runs.push_back(
          {r, s, begin, static_cast<int>(std::min<Index>(length, begin + some.end - tap)),
           (r * across.size + s) * channels + begin, static_cast<int>(tap - some.begin)});
    }
    return runs;
  }

  struct Window {
    Index corner;
    int top, left;
    bool whole;  // it meets no padding
  };
  Window window(const Position& at) const {
    const int top = down.first + at.i * down.stride, left = across.first + at.j * across.stride;
    return {
        ((Index{at.image} * down.size + top) * across.size + left) * channels, top, left,
        top >= 0 && left >= 0 && top + down.taps <= down.size && left + across.taps <= across.size};
  }
  // The part of a run that lies inside the image, counted from the run's start. It may be empty.
  Range inside(const Window& at, const Run& run) const {
    if (at.top + run.r < 0 || at.top + run.r >= down.size) return {0, 0};
    const int begin = std::max(run.begin, -(at.left + run.s) * group_channels),
              end = std::min(run.end, (across.size - at.left - run.s) * group_channels);
    return {begin - run.begin, std::max(begin, end) - run.begin};
  }
};

}  // namespace parsimony::cpu
