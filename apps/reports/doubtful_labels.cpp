#include "apps/reports/doubtful_labels.h"

#include <numeric>

namespace parsimony {
namespace {

double dot_product(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Rows of features about their mean, at unit length, and each class's sum of them.
struct Directions {
  std::size_t width;
  std::vector<float> rows = {}, sums = {};

  std::span<float> row(std::size_t i) { return std::span(rows).subspan(i * width, width); }
  std::span<float> sum(std::size_t label) { return std::span(sums).subspan(label * width, width); }

  void normalize(std::span<const int> labels, std::size_t classes) {
    std::vector<float> mean(width);
    for (std::size_t at = 0; at < rows.size(); ++at) mean[at % width] += rows[at] / labels.size();
    sums.assign(classes * width, 0);
    for (std::size_t i = 0; i < labels.size(); ++i) {
      std::ranges::transform(row(i), mean, row(i).begin(), std::minus{});
      const auto length = static_cast<float>(std::sqrt(dot_product(row(i), row(i))) + 1e-20);
      for (float& value : row(i)) value /= length;
      std::ranges::transform(row(i), sum(labels[i]), sum(labels[i]).begin(), std::plus{});
    }
  }

  // Of `count` rows with every sum.
  std::vector<float> products(Device& device, const Buffer<float>& all_sums, int first,
                              int count) const {
    const Buffer<float> some(device, std::span(rows).subspan(first * width, count * width)),
        result(device, count * (sums.size() / width));
    device.run(Matmul{.rows = count,
                      .columns = static_cast<int>(sums.size() / width),
                      .depth = static_cast<int>(width),
                      .a = some.data(),
                      .b = all_sums.data(),
                      .b_transposed = true,
                      .c = result.data()});
    return result.download();
  }
};

// `products` are the image's with each class's sum, and `squares` those sums' squared lengths.
DoubtfulLabel judge(int image, int label, int predicted, std::span<const float> products,
                    std::span<const double> squares) {
  int nearest = label;
  double of_nearest = -1;
  for (int other = 0; other < std::ssize(squares); ++other) {
    if (other == label || squares[other] == 0 ||
        products[other] / std::sqrt(squares[other]) <= of_nearest)
      continue;
    of_nearest = products[other] / std::sqrt(squares[other]);
    nearest = other;
  }
  const double rest = squares[label] - 2 * products[label] + 1;
  const double own = rest > 1e-3 ? (products[label] - 1) / std::sqrt(rest) : 1;  // it may be alone
  return {image, predicted != label ? predicted : nearest, predicted != label,
          static_cast<float>(own - of_nearest)};
}

}  // namespace

std::vector<DoubtfulLabel> doubtful_labels(const SavedRun& run, const Images& images,
                                           std::size_t most) {
  const int layer = run.network().feature_layer();
  const std::size_t classes = run.record().classes.size();
  Directions features{static_cast<std::size_t>(run.network().layers()[layer].output.size())};
  Inference inference = run.inference(images.count());
  inference.observed = [&](int at) { return at == layer; };
  inference.observe = [&](int, const Tensor& y, BatchRange range) {
    std::copy_n(y.download().begin(), range.count * features.width,
                std::back_inserter(features.rows));
    return true;
  };
  const std::vector<int> predictions =
      evaluate(run.model(), run.on_device(images), inference).predictions;
  features.normalize(images.labels, classes);

  std::vector<double> squares(classes);
  for (std::size_t label = 0; label < classes; ++label)
    squares[label] = dot_product(features.sum(label), features.sum(label));
  const Buffer<float> sums(run.device(), features.sums);
  std::vector<DoubtfulLabel> all;
  for (int first = 0; first < images.count(); first += inference.batch) {
    const int count = std::min(inference.batch, images.count() - first);
    const std::vector<float> products = features.products(run.device(), sums, first, count);
    for (int i = first; i < first + count; ++i)
      all.push_back(judge(i, images.labels[i], predictions[i],
                          std::span(products).subspan((i - first) * classes, classes), squares));
  }
  std::ranges::stable_sort(
      all, {}, [](const DoubtfulLabel& one) { return std::pair(!one.mistaken, one.margin); });
  all.resize(std::min(most, all.size()));
  return all;
}

}  // namespace parsimony
