#include "engine/training/batches.h"

namespace parsimony {

void load_together(Communicator& world, const std::function<void()>& load) {
  try {
    load();
  } catch (const UnreadableImage&) {
    world.any(true);
    throw;
  }
  if (world.any(false)) throw UnreadableImage("another process could not read an image");
}

BatchSource::BatchSource(const ImageSet& images, const TrainingState& state,
                         const BatchOptions& options, const ImageSet* unlabeled,
                         Communicator& world)
    : state_(state),
      seed_(options.seed),
      mine_(world.share(options.size)),
      labeled_(unlabeled ? (options.size + 1) / 2 : options.size) {
  if (options.size < world.size())
    throw Error("a batch of {} cannot be shared among {} processes", options.size, world.size());
  labels_ = Buffer<int>(images.device(), mine_.count);
  const auto add_part = [&](const ImageSet* from, int begin, int end) {
    const int first = std::max(begin, mine_.first),
              count = std::min(end, mine_.first + mine_.count) - first;
    const Sampling sampling{.step = state.step.data(),
                            .per_step = end - begin,
                            .first = first - begin,
                            .shuffle = options.shuffle,
                            .augmentation = options.augmentation,
                            .random = random_for(Purpose::batches, options.seed).fork(begin),
                            .balance = options.balance};
    if (count > 0) parts_.push_back({from, sampling, first - mine_.first, count});
  };
  add_part(&images, 0, labeled_);
  add_part(unlabeled, labeled_, options.size);
  const auto& [flip, crop, least_area] = options.augmentation;
  if (options.from_frozen && !flip && crop == 0 && least_area == 1 &&
      (!unlabeled || unlabeled->frozen().node == images.frozen().node))
    node_ = images.frozen().node;
}

void BatchSource::fetch() const {
  for (const Part& part : parts_)
    node_ > 0 ? part.images->fetch_frozen()
              : part.images->fetch(part.sampling, state_.steps_done, part.count);
}

Batch BatchSource::next() const {
  const ImageSet& any = *parts_.front().images;
  const Shape one = node_ > 0 ? any.frozen().output : any.image();
  const auto gather = node_ > 0 ? &ImageSet::gather_frozen : &ImageSet::gather;
  const Tensor x(any.device(), one.with_batch(mine_.count));
  for (const Part& part : parts_)
    (part.images->*gather)(part.sampling, part.count, x.data() + part.first * one.size(),
                           labels_.data() + part.first);
  return {x, labels_.data(), labeled_};
}

ops::DropoutKey BatchSource::dropout_key() const {
  return {random_for(Purpose::dropout, seed_), state_.step.data(), mine_.first};
}

}  // namespace parsimony
