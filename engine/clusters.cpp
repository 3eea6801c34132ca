#include "engine/clusters.h"

#include "engine/error.h"
#include "engine/kmeans/seeding.h"
#include "engine/ops/losses.h"
#include "engine/ops/relaxed_cluster.h"

namespace parsimony {

Rows rows_of(const Shape& output, ClusterMode mode, bool dense) {
  check_tensor_size(1.0 * output.n * output.image_size(),
                    "a layer's output of " + to_string(output));
  if (!dense && mode == ClusterMode::spatial) return {output.n * output.h * output.w, output.c};
  if (!dense && mode == ClusterMode::channel)
    return {output.n * output.c, output.h * output.w, output.c};
  return {output.n, static_cast<int>(output.image_size())};
}

Clusters::Clusters(Device& device, Rows image_rows, int batch, float lambda,
                   const ClusterOptions& options, Communicator& world)
    : device_(device),
      world_(world),
      options_(options),
      batch_(batch),
      rows_per_image_(image_rows.count),
      rows_(image_rows),
      lambda_(lambda),
      scale_(static_cast<float>(double{lambda} / batch / image_rows.size())) {
  if (options.k < 1 || !(options.alpha >= 0 && options.alpha <= 1))
    throw Error("clustering needs k >= 1 and alpha from 0 to 1, not {} and {}", options.k,
                options.alpha);
  check_tensor_size(1.0 * batch * image_rows.size(), "a clustered layer's output");
  check_tensor_size(1.0 * options.k * rows_.dim,
                    fmt::format("{} centres of {} values", options.k, rows_.dim));
  rows_.count *= world.share(batch).count;
  if (options.relaxed()) check_tensor_size(1.0 * rows_.count * options.k, "the soft assignments");
  if (options.relaxed() && world.size() > 1)
    throw Error("soft and unrolled clustering need the whole batch in one process");
  if (world.size() > 1)
    exchange_ = std::make_unique<CenterExchange>(device, world, image_rows, batch, options.k);
  centers_ = Buffer<float>(device, Index{options.k} * rows_.dim);
  assignments_ = Buffer<int>(device, rows_.count);
  counts_ = Buffer<int>::zeros(device, options.k);
  hits_ = Buffer<Index>::zeros(device, options.k);
}

void Clusters::set_centers(std::span<const float> values) {
  if (std::ssize(values) != centers_.size())
    throw Error("{} values are not {} centres of {}", values.size(), k(), dim());
  centers_.upload(values);
  seeded_ = true;
}

void Clusters::reseed(const Tensor& y, Random random) {
  std::vector<bool> replace;
  for (const Index hits : hits_.download()) replace.push_back(!seeded_ || hits < min_hits);
  seed_centers(device_, {rows_, y.data(), world_.share(batch_).first * rows_per_image_}, replace,
               random, centers_.data(), world_);
  hits_.upload(std::vector<Index>(k()));
  seeded_ = true;
}

void Clusters::regularize(Tape& tape, const Tensor& y, float* penalty,
                          std::optional<ClusterLoss>* for_pool) {
  if (y.size() != rows_.size())
    throw Error("cluster: an output of {} is not {} rows of {}", to_string(y.shape()), rows_.count,
                rows_.dim);
  if (!seeded_) throw Error("cluster: the centres have not been seeded");
  const Smoothing smoothing{options_.alpha, options_.empty};
  if (options_.relaxed() && tape.training()) {
    return ops::relaxed_cluster(tape, y,
                                {rows_, k(), smoothing, options_.temperature, options_.unroll,
                                 scale_, centers_.data(), penalty, counts_.data(), hits_.data()});
  }
  const ClusterLoss loss{.assign = {rows_, k(), y.data(), centers_.data(), assignments_.data()},
                         .update = {rows_, k(), y.data(), assignments_.data(), smoothing,
                                    centers_.data(), counts_.data(), hits_.data()},
                         .pull = {rows_, y.data(), centers_.data(), assignments_.data(), scale_,
                                  penalty, nullptr, Write::overwrite, k()}};
  if (!exchange_ && tape.training() && for_pool && !*for_pool) return void(*for_pool = loss);
  if (!exchange_ || !tape.training()) return ops::cluster(tape, y, loss);
  tape.record([this, y, loss, penalty] {
    device_.run(loss.assign);
    exchange_->run(loss.update);
    const Tensor::GradientTarget dy = y.gradient_target();
    ClusterPenalty gradient = loss.pull;
    gradient.dx = dy.data;
    gradient.write = dy.write;
    device_.run(gradient);
    device_.run(
        Scale{.count = 1, .scale = 1.0F * y.shape().n / batch_, .x = penalty, .y = penalty});
  });
}

Tensor Clusters::loss(Tape& tape, const Tensor& y) {
  Tensor value = ops::term_as_tensor(tape, y, [&](Tape& inner, const Tensor& x, float* penalty) {
    regularize(inner, x, penalty);
  });
  tape.run(Scale{1, lambda_, value.data(), value.data()});  // the gradient already has the lambda
  return value;
}

}  // namespace parsimony
