#include "models/features/features.h"

#include <omp.h>

#include "datasets/image_files.h"

namespace parsimony {

Images random_subset(const Images& images, Index count, std::uint64_t seed) {
  return images.select(
      some_indices(images.count(), static_cast<int>(std::min<Index>(count, images.count())), seed));
}

ImageSet on_device(Device& device, const Images& images, const Preprocessing& preprocessing,
                   int threads) {
  const Shape image{1, images.height, images.width, images.channels};
  if (!images.streamed()) return {device, image, images.pixels, images.labels, preprocessing};
  // On a CPU the step needs the cores too.
  const int decoders = device.backend().kind() == "cuda"
                           ? threads
                           : std::max(1, (threads > 0 ? threads : omp_get_max_threads()) / 2);
  return ImageSet::streamed(device, image, images.labels, preprocessing,
                            [files = std::make_shared<const Images>(images), decoders](
                                std::span<const int> which, std::uint8_t* to) {
                              load_images(*files, which, to, decoders);
                            });
}

void extract_features(const Model& model, const ImageSet& images, int node, Inference inference,
                      const std::function<void(int, Points)>& take) {
  inference.last_node = node;
  infer(model, images, inference, [&](const Tensor&, const Tensor& y, BatchRange range) {
    Points rows{static_cast<int>(y.shape().image_size()), y.download()};
    rows.values.resize(Index{range.count} * rows.dim);
    take(range.first, std::move(rows));
  });
}

Points extract_features(const Model& model, const ImageSet& images, int node,
                        const Inference& inference) {
  Points all{static_cast<int>(model.network().nodes()[node].output.size())};
  check_tensor_size(1.0 * images.count() * all.dim, "the features");
  all.values.reserve(Index{images.count()} * all.dim);
  extract_features(model, images, node, inference, [&](int, const Points& rows) {
    all.values.insert(all.values.end(), rows.values.begin(), rows.values.end());
  });
  return all;
}

void start_from(const Points& rows, const Model& model, int node, ImageSet& images) {
  images.cache({node, model.network().nodes()[node].output,
                [&] { return Buffer<float>(model.device(), rows.values); }});
}

}  // namespace parsimony
