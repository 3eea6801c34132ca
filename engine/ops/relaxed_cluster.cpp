#include "engine/ops/relaxed_cluster.h"

namespace parsimony::ops {
namespace {

// One k-means step, with what its backward pass needs.
struct Step {
  Buffer<float> p, sharpness, weights, sums, before;
};

class UnrolledKMeans {
 public:
  UnrolledKMeans(Device& device, const RelaxedCluster& loss, const float* x)
      : device_(device),
        loss_(loss),
        x_(x),
        rows_(loss.rows.count),
        dim_(loss.rows.dim),
        k_(loss.k) {}

  // Moves the centres, and adds the gradient through them and through p to dx.
  void run(float* dx) {
    const int count = std::max(loss_.unroll, 1);
    for (int step = 1; step <= count; ++step) steps_.push_back(forward(step == count));
    if (loss_.unroll > 0) return backward(dx);
    const Step& step = steps_.back();
    device_.run(Scale{.count = step.sums.size(),
                      .scale = -loss_.scale,
                      .x = loss_.centers,
                      .y = step.sums.data()});
    add_product(step.p.data(), step.sums.data(), dx);
  }

 private:
  Buffer<float> floats(Index rows, Index columns = 1) const { return {device_, rows * columns}; }
  SoftClusters clusters_of(const Step& step) const {
    return {k_, dim_, step.weights.data(), step.sums.data(), loss_.smoothing};
  }

  // dx += by_row[rows x k] * by_center[k x dim]
  void add_product(const float* by_row, const float* by_center, float* dx) const {
    device_.run(Matmul{.rows = rows_,
                       .columns = dim_,
                       .depth = k_,
                       .a = by_row,
                       .b = by_center,
                       .c = dx,
                       .write = Write::accumulate});
  }

  // Each column of by_row[rows x k] gives a weighted sum of the rows.
  void weigh_rows(const float* by_row, float* sums, Write write) const {
    device_.run(Matmul{.rows = k_,
                       .columns = dim_,
                       .depth = rows_,
                       .a = by_row,
                       .a_transposed = true,
                       .b = x_,
                       .c = sums,
                       .write = write});
  }

  Step forward(bool last) const {
    Step step{floats(rows_, k_), floats(1), floats(k_), floats(k_, dim_), {}};
    if (loss_.unroll > 0) {
      step.before = floats(k_, dim_);
      device_.run(Scale{.count = step.before.size(), .x = loss_.centers, .y = step.before.data()});
    }
    const Buffer<float> cost = floats(1);
    device_.run(SoftAssign{rows_, dim_, k_, x_, loss_.centers, loss_.temperature, step.p.data(),
                           step.sharpness.data(), cost.data(), loss_.counts, step.weights.data()});
    weigh_rows(step.p.data(), step.sums.data(), Write::overwrite);
    device_.run(SoftUpdate{.clusters = clusters_of(step),
                           .before = loss_.centers,
                           .cost = cost.data(),
                           .scale = 0.5F / loss_.rows.size(),
                           .after = loss_.centers,
                           .penalty = loss_.penalty,
                           .counts = loss_.counts,
                           .hits = last ? loss_.hits : nullptr});
    return step;
  }

  void backward(float* dx) const {
    const bool soft = loss_.temperature > 0;
    const Buffer<float> gradient = floats(k_, dim_), sensitivity = floats(k_, dim_),
                        per_center = floats(k_), dp = floats(soft ? rows_ : 0, k_);
    const float* after = loss_.centers;
    for (auto step = steps_.rbegin(); step != steps_.rend(); after = step++->before.data()) {
      device_.run(SoftUpdateBackward{clusters_of(*step), after, step == steps_.rbegin(),
                                     loss_.scale, gradient.data(), sensitivity.data(),
                                     per_center.data()});
      add_product(step->p.data(), sensitivity.data(), dx);
      if (!soft) continue;
      device_.run(Matmul{.rows = rows_,
                         .columns = k_,
                         .depth = dim_,
                         .a = x_,
                         .b = sensitivity.data(),
                         .b_transposed = true,
                         .bias = per_center.data(),
                         .c = dp.data()});
      device_.run(SoftAssignBackward{rows_, k_, step->p.data(), step->sharpness.data(), dp.data()});
      add_product(dp.data(), step->before.data(), dx);
      if (step + 1 == steps_.rend()) break;  // the first centres are constants
      weigh_rows(dp.data(), gradient.data(), Write::accumulate);
      device_.run(ColumnSum{rows_, k_, dp.data(), per_center.data()});
      device_.run(ScaleRows{k_, dim_, -1, per_center.data(), step->before.data(), gradient.data(),
                            Write::accumulate});
    }
  }

  Device& device_;
  const RelaxedCluster& loss_;
  const float* x_;
  int rows_, dim_, k_;
  std::vector<Step> steps_;
};

}  // namespace

void run_relaxed_cluster(Tape& tape, const Tensor& y, const RelaxedCluster& loss) {
  const Rows& rows = loss.rows;
  const auto differentiate = [&](const float* x, float* dx, Write write) {
    tape.run(Scale{y.size(), loss.scale, x, dx, write});
    UnrolledKMeans(tape.device(), loss, x).run(dx);
  };
  const Tensor::GradientTarget dy = y.gradient_target();
  if (rows.interleave == 1) return differentiate(y.data(), dy.data, dy.write);
  const Buffer<float> x(tape.device(), y.size()), dx(tape.device(), y.size());
  tape.run(Transpose{rows.groups(), rows.dim, rows.interleave, y.data(), x.data()});
  differentiate(x.data(), dx.data(), Write::overwrite);
  tape.run(Transpose{rows.groups(), rows.interleave, rows.dim, dx.data(), dy.data, dy.write});
}

}  // namespace parsimony::ops
