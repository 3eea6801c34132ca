#include "engine/clustering/clusters.h"

#include "engine/clustering/seeding.h"
#include "engine/error.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/cluster.h"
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
      lambda_(lambda) {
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
  Tape untaped(device_, Tape::Mode::inference);
  const Tensor rows = ops::cast(untaped, y, Element::fp32);
  seed_centers(device_, {rows_, rows.data(), world_.share(batch_).first * rows_per_image_}, replace,
               random, centers_.data(), world_);
  hits_.upload(std::vector<Index>(k()));
  seeded_ = true;
}

template <class T>
Tensor Clusters::penalty_as(Tape& tape, const Tensor& y) {
  const Smoothing smoothing{options_.alpha, options_.empty};
  const ops::ClusterKernel<T> hard{
      .assign = {rows_, k(), y.values<T>(), centers_.data(), assignments_.data()},
      .update = {rows_, k(), y.values<T>(), assignments_.data(), smoothing, centers_.data(),
                 counts_.data(), hits_.data()},
      .batch_values = 1.0 * batch_ * rows_per_image_ * rows_.dim,
      .exchange = exchange_.get()};
  if (!options_.relaxed() || !tape.training()) return loss_of(tape, y, hard);
  return loss_of(tape, y, [=, this](Tape& tape, const Tensor& y, float weight, float* value) {
    ops::run_relaxed_cluster(
        tape, y,
        {rows_, k(), smoothing, options_.temperature, options_.unroll, hard.scale(weight),
         centers_.data(), value, counts_.data(), hits_.data()});
  });
}

Tensor Clusters::penalty(Tape& tape, const Tensor& y) {
  if (y.size() != rows_.size())
    throw Error("cluster: an output of {} is not {} rows of {}", to_string(y.shape()), rows_.count,
                rows_.dim);
  if (!seeded_) throw Error("cluster: the centres have not been seeded");
  if (y.element() == Element::bf16 && !options_.relaxed() && !exchange_)
    return penalty_as<Bf16>(tape, y);
  return penalty_as<float>(tape, ops::cast(tape, y, Element::fp32));
}

}  // namespace parsimony
