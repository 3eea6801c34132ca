#include "kernels/pool.h"

#include "kernels/reference/store.h"

namespace parsimony::reference {
namespace {

struct Cell {
  Index offset;
  int number;
};

// The input cells that output element y covers, row by row.
std::vector<Cell> window_of(const PoolShape& s, Index y) {
  const Index pixel = y / s.channels;
  const Index image = pixel / s.out_width() / s.out_height();
  const Index top = pixel / s.out_width() % s.out_height() * s.stride - s.pad;
  const Index left = pixel % s.out_width() * s.stride - s.pad;
  std::vector<Cell> cells;
  for (int r = 0; r < s.window && top + r < s.height; ++r) {
    for (int c = 0; c < s.window && left + c < s.width; ++c) {
      if (top + r < 0 || left + c < 0) continue;
      const Index input_pixel = (image * s.height + top + r) * s.width + left + c;
      cells.push_back({input_pixel * s.channels + y % s.channels, r * s.window + c});
    }
  }
  return cells;
}

double rectified(const PoolShape& s, double x) { return s.relu && x < 0 ? 0 : x; }

}  // namespace

template <class T>
static void compute(const PoolForwardOf<T>& op) {
  for (Index y = 0; y < op.shape.output_size(); ++y) {
    const std::vector<Cell> cells = window_of(op.shape, y);
    if (op.shape.kind == Pooling::max) {
      Cell winner = cells.front();
      for (const Cell& cell : cells) {
        if (op.x[cell.offset] > op.x[winner.offset] || std::isnan(float{op.x[cell.offset]}))
          winner = cell;
      }
      store(rectified(op.shape, op.x[winner.offset]), op.y[y]);
      op.winners[y] = winner.number;
    } else {
      double sum = 0;
      for (const Cell& cell : cells) sum += rectified(op.shape, op.x[cell.offset]);
      store(sum / cells.size(), op.y[y]);
    }
  }
}
PARSIMONY_REFERENCE(PoolForward, compute)

template <class T>
static void compute(const PoolBackwardOf<T>& op) {
  std::vector<double> dx(op.shape.input_size());
  for (Index y = 0; y < op.shape.output_size(); ++y) {
    const std::vector<Cell> cells = window_of(op.shape, y);
    for (const Cell& cell : cells) {
      if (op.shape.relu && !(op.x[cell.offset] > 0)) continue;
      if (op.shape.kind == Pooling::average) {
        dx[cell.offset] += double{op.dy[y]} / cells.size();
      } else if (cell.number == op.winners[y]) {
        dx[cell.offset] += op.dy[y];
      }
    }
  }
  if (op.pull) run(*op.pull);
  store(dx, op.dx, op.pull ? Write::accumulate : Write::overwrite);
}
PARSIMONY_REFERENCE(PoolBackward, compute)

}  // namespace parsimony::reference
