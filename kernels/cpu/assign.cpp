// Nearest centres by the score |mu|^2 - 2 x.mu, with near ties measured directly (see tie_margin).
//
// A panel of rows is copied with one row per vector lane. The tile product then leaves one vector
// of dot products per centre, and the argmin runs down those vectors with no horizontal step.
// Many rows are shared out by panels. A few long rows are shared out by columns instead, so that
// the centres, which are then as large as the rows, are read only once.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/assign.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/nearest.h"
#include "kernels/seeding.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr int chunk = 128;  // columns of a panel that stay in L1

// Each chunk is summed alone, and then added to the others.
float product_error(int dim) { return dot_product_error(std::min(dim, chunk) + dim / chunk); }

float squared_norm(const float* values, int count) {
  return sum_of_squares(count, [=](Index i, auto access) { return access.load(values + i); });
}

template <class T>
float squared_distance(const Rows& rows, const T* x, int row, const float* center) {
  const T* values = x + rows.start(row);
  if (rows.interleave == 1) {
    return sum_of_squares(rows.dim, [=](Index i, auto access) {
      return access.load(values + i) - access.load(center + i);
    });
  }
  double sum = 0;
  for (Index d = 0; d < rows.dim; ++d) {
    const double difference = values[d * rows.interleave] - center[d];
    sum += difference * difference;
  }
  return static_cast<float>(sum);
}

// Up to panel_width rows, and their running products: k lines of x.mu, then one line of |x|^2.
template <class T>
struct Panel {
  const AssignOf<T>& op;
  int first;
  float* dots;
  int count = std::min(panel_width, op.rows.count - first);

  static Index size(const AssignOf<T>& op) { return Index{op.k + 1} * panel_width; }
  float* row_norms() const { return dots + Index{op.k} * panel_width; }

  void pack(int column, int steps, float* packed) const {
    const Rows& rows = op.rows;
    if (count < panel_width) std::fill_n(packed, steps * panel_width, 0.0F);
    if (rows.interleave == 1)
      return transpose(count, steps, op.x + rows.offset(first, column), rows.dim, packed,
                       panel_width);
    for (int lane = 0; lane < count;) {
      const int together =
          std::min(count - lane, rows.interleave - (first + lane) % rows.interleave);
      const T* from = op.x + rows.offset(first + lane, column);
      for (Index d = 0; d < steps; ++d)
        copy(from + d * rows.interleave, together, packed + d * panel_width + lane);
      lane += together;
    }
  }

  void add_columns(int column, int steps, Product::Left centers, bool fresh, float* packed) const {
    pack(column, steps, packed);
    multiply({.rows = op.k,
              .columns = round_up(count, lanes),
              .steps = steps,
              .a = centers,
              .b = {packed, panel_width},
              .start = {fresh ? nullptr : dots, panel_width},
              .c = dots,
              .c_row = panel_width});
    Vec low = fresh ? zeros() : load(row_norms());
    Vec high = fresh ? zeros() : load(row_norms() + lanes);
    for (const float* line = packed; line < packed + steps * panel_width; line += panel_width) {
      low = hn::MulAdd(load(line), load(line), low);
      high = hn::MulAdd(load(line + lanes), load(line + lanes), high);
    }
    store(low, row_norms());
    store(high, row_norms() + lanes);
  }

  int nearest_of_candidates(int lane, const float* norms, float limit) const {
    Nearest<T> exact(op, first + lane);
    int nearest = 0;
    float least = INFINITY;
    for (int k = 0; k < op.k; ++k) {
      if (norms[k] - 2 * dots[Index{k} * panel_width + lane] > limit) continue;
      if (op.exact) {
        exact.offer(k);
        continue;
      }
      const float distance =
          squared_distance(op.rows, op.x, first + lane, op.centers + Index{k} * op.rows.dim);
      if (distance < least) least = distance, nearest = k;
    }
    return op.exact ? exact.label() : nearest;
  }

  // Exact labels allow for the worst rounding, for underflow, and for scores that overflow.
  float limit_of(int lane, float best, float largest_norm) const {
    const float norm = row_norms()[lane],
                margin = tie_margin(product_error(op.rows.dim), norm, best);
    if (!op.exact) return best + margin;
    return norm + largest_norm < 0x1p120F ? best + 4 * margin + 0x1p-100F : INFINITY;
  }

  // The largest of the centres' norms follows them.
  void choose(const float* norms) const {
    for (int base = 0; base < count; base += lanes) {
      Vec best = splat(INFINITY), second = best;
      auto label = hn::Zero(Ints{}), k = label;
      const float* line = dots + base;
      for (const float* norm = norms; norm < norms + op.k;
           ++norm, line += panel_width, k += hn::Set(Ints{}, 1)) {
        const Vec score = hn::NegMulAdd(splat(2), load(line), splat(*norm));
        label = hn::IfThenElse(hn::RebindMask(Ints{}, score < best), k, label);
        second = hn::Min(second, hn::Max(best, score));
        best = hn::Min(best, score);
      }
      float bests[lanes], seconds[lanes];
      int labels[lanes];
      store(best, bests);
      store(second, seconds);
      hn::StoreU(label, Ints{}, labels);
      for (int i = 0; i < std::min(lanes, count - base); ++i) {
        const float limit = limit_of(base + i, bests[i], norms[op.k]);
        op.labels[first + base + i] = seconds[i] <= limit || limit == INFINITY
                                          ? nearest_of_candidates(base + i, norms, limit)
                                          : labels[i];
      }
    }
  }
};

template <class T>
void assign_by_panels(Context& context, const AssignOf<T>& op) {
  const PlainAssign<T> plain(context, op);
  context.parallel_for(ceil_div(op.rows.count, panel_width), [&](Index item, int thread) {
    plain.label({item * panel_width, std::min<Index>((item + 1) * panel_width, op.rows.count)},
                thread);
  });
}

template <class T>
void assign_by_columns(Context& context, const AssignOf<T>& op) {
  // Centres are copied to a padded pitch, since a power of two would put them all in one cache set.
  constexpr int slab = 8 * chunk, pitch = slab + 16;
  const int dim = op.rows.dim, slabs = ceil_div(dim, slab);
  const int parts = std::min(context.threads(), slabs);
  const int panels = ceil_div(op.rows.count, panel_width);
  const Index dots_size = panels * Panel<T>::size(op);
  const ThreadScratch packed(context, chunk * panel_width);
  const ThreadScratch centers(context, Index{op.k} * pitch);
  const ThreadScratch sums(context, dots_size + op.k + 1);  // every panel's dots, then |mu|^2
  context.parallel_for(parts, [&](Index part, int) {
    std::fill_n(sums[part], dots_size + op.k, 0.0F);
    const Range mine = split(slabs, parts, part);
    for (int column = mine.begin * slab; column < mine.end * slab; column += slab) {
      const int width = std::min(slab, dim - column);
      for (Index k = 0; k < op.k; ++k) {
        sums[part][dots_size + k] += sum_of_squares(width, [&](Index d, auto access) {
          const Vec values = access.load(op.centers + k * dim + column + d);
          store(values, centers[part] + k * pitch + d);
          return values;
        });
      }
      for (int p = 0; p < panels; ++p) {
        const Panel<T> panel{op, p * panel_width, sums[part] + p * Panel<T>::size(op)};
        for (int d = 0; d < width; d += chunk)
          panel.add_columns(column + d, std::min(chunk, width - d), {centers[part] + d, pitch},
                            false, packed[part]);
      }
    }
  });
  for (int part = 1; part < parts; ++part) add(sums[part], dots_size + op.k, sums[0]);
  float* const norms = sums[0] + dots_size;
  norms[op.k] = *std::max_element(norms, norms + op.k);
  context.parallel_for(panels, [&](Index p, int) {
    Panel<T>{op, static_cast<int>(p * panel_width), sums[0] + p * Panel<T>::size(op)}.choose(norms);
  });
}

template <class T>
void assign(Context& context, const AssignOf<T>& op) {
  if (op.rows.count <= 512 && op.rows.dim >= 2048) return assign_by_columns(context, op);
  if constexpr (!is_bf16<T>) {
    if (bytes_are_faster(context, op)) return assign_by_bytes(context, op);
  }
  assign_by_panels(context, op);
}

void nearest_distance(Context& context, const NearestDistance& op) {
  const Rows& rows = op.rows;
  context.parallel_ranges(
      rows.groups(), ceil_div(stream_grain, rows.group_size()), [&](Range groups) {
        for (Index group = groups.begin; group < groups.end; ++group) {
          float* distances = op.distances + group * rows.interleave;
          if (rows.interleave == 1) {
            const float distance = squared_distance(rows, op.x, group, op.center);
            *distances = op.first ? distance : std::min(distance, *distances);
            continue;
          }
          for_each_vector(rows.interleave, [&](Index row, auto access) {
            const float* x = op.x + group * rows.group_size() + row;
            Vec sum = zeros();
            for (Index d = 0; d < rows.dim; ++d) {
              const Vec difference = access.load(x + d * rows.interleave) - splat(op.center[d]);
              sum = hn::MulAdd(difference, difference, sum);
            }
            access.store(op.first ? sum : hn::Min(sum, access.load(distances + row)),
                         distances + row);
          });
        }
      });
}

PARSIMONY_BOTH_TYPES(Assign, assign)

}  // namespace

template <class T>
PlainAssign<T>::PlainAssign(Context& context, const AssignOf<T>& op)
    : op_(op),
      norms_(context, op.k + 1),
      packed_(context, chunk * panel_width),
      dots_(context, Panel<T>::size(op)) {
  const int dim = op.rows.dim;
  context.parallel_ranges(op.k, ceil_div<Index>(8 * stream_grain, dim), [&](Range some) {
    for (Index k = some.begin; k < some.end; ++k)
      norms_[k] = squared_norm(op.centers + k * dim, dim);
  });
  norms_[op.k] = *std::max_element(norms_.data(), norms_.data() + op.k);
}

template <class T>
void PlainAssign<T>::label(Range rows, int thread) const {
  const int dim = op_.rows.dim;
  for (Index first = rows.begin; first < rows.end; first += panel_width) {
    const Panel<T> panel{op_, static_cast<int>(first), dots_[thread],
                         static_cast<int>(std::min<Index>(panel_width, rows.end - first))};
    for (int column = 0; column < dim; column += chunk) {
      panel.add_columns(column, std::min(chunk, dim - column), {op_.centers + column, dim},
                        column == 0, packed_[thread]);
    }
    panel.choose(norms_.data());
  }
}

template class PlainAssign<float>;

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(Assign, assign)
PARSIMONY_DISPATCH(NearestDistance, nearest_distance)

// These run once per replaced centre, and vectors would gain nothing.
void run(Context&, const DrawRow& op) { reference::run(op); }

void run(Context& context, const SeedCenters& op) {
  const Scratch<float> distances(context, op.rows.count);
  op.in_pieces(distances.data(), [&](const auto& piece) { run(context, piece); });
}
void run(Context&, const CopyRow& op) { reference::run(op); }
}  // namespace parsimony::cpu
#endif
