// Finds the nearest centres of the same rows again and again. It keeps codes of the rows along
// their principal axes, if a trial shows that those save more time than they take. The labels are
// exact either way, so the clock decides nothing but the speed.
#pragma once

#include <optional>

#include "engine/clustering/principal_axes.h"
#include "engine/clustering/row_source.h"
#include "kernels/kmeans/codes.h"

namespace parsimony {

class Labeller {
 public:
  // It takes about `memory` bytes at most. A `width` above 0 is used without a trial.
  Labeller(Device& device, const RowSource& rows, const Buffer<float>& centers, std::size_t memory,
           int width = 0);

  // Chooses the width of the codes for about that many more passes.
  void plan(int passes);
  // Calls visit(a block's place in this process's share, its rows, their nearest centres).
  void pass(const std::function<void(int at, const float* x, const Labels&)>& visit);
  int width() const { return width_; }  // 0 without codes

 private:
  // Codes of the centres and of some rows, along the same axes.
  struct Encoder {
    int dim, width;
    Buffer<float> origin, axes, center_lengths, row_lengths;
    Buffer<std::uint8_t> center_bytes, row_bytes;

    Encode of_centers(const Buffer<float>& centers) const;
    Encode of_rows(Index at, int count, const float* x) const;
    AssignByCodes filtered(const Assign& assign, Index at) const;
  };

  Assign plain(int count, const float* x, int* labels) const;
  Encoder encoder_for(int width, int rows) const;
  std::vector<int> widths_worth_trying(int passes) const;
  int fastest_width(const std::vector<int>& widths, const Points& sample, int passes) const;

  Device& device_;
  const RowSource& rows_;
  const Buffer<float>& centers_;
  std::size_t memory_;
  int k_, given_width_, width_ = 0;
  Buffer<int> labels_;
  std::optional<PrincipalAxes> axes_;
  std::optional<Encoder> encoder_;
  bool rows_encoded_ = false;
};

}  // namespace parsimony
