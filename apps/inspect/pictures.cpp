#include "apps/inspect/pictures.h"

namespace parsimony {
namespace {

constexpr int margin = 2;
using Colour = std::array<float, 3>;

// A square of an image's plane. It may reach outside the image, and that part is left blank.
struct View {
  double top, left, side;
};

View whole(const Images& images) {
  const double side = std::max(images.height, images.width);
  return {(images.height - side) / 2, (images.width - side) / 2, side};
}

Colour colour_at(const Images& images, int image, int row, int column) {
  const std::uint8_t* pixel =
      &images.image(image)[(Index{row} * images.width + column) * images.channels];
  const auto channel = [&](int c) {
    return static_cast<float>(pixel[std::min(c, images.channels - 1)]);
  };
  return {channel(0), channel(1), channel(2)};
}

class Sheet {
 public:
  Sheet(const Images& like, int rows, int columns)
      : like_(like),
        pitch_(cell_pitch(like)),
        picture_{rows * pitch_, columns * pitch_, 3, {}, {0}} {
    picture_.pixels.assign(picture_.image_size(), 255);
  }

  // Each pixel of the cell is the mean of source(row, column) over what it covers.
  template <class Source>
  void draw(int row, int column, const View& view, const Source& source) {
    const int cell = pitch_ - 2 * margin;
    const double scale = view.side / cell;
    const auto covered = [&](double origin, int at, int size) {
      const auto first =
          static_cast<int>(std::floor(origin + (at + (scale < 1 ? 0.5 : 0)) * scale));
      return std::pair{std::max(first, 0),
                       std::min(first + std::max(static_cast<int>(std::lround(scale)), 1), size)};
    };
    for (int i = 0; i < cell; ++i) {
      for (int j = 0; j < cell; ++j) {
        const auto [top, bottom] = covered(view.top, i, like_.height);
        const auto [left, right] = covered(view.left, j, like_.width);
        if (top >= bottom || left >= right) continue;
        Colour sum{};
        for (int y = top; y < bottom; ++y) {
          for (int x = left; x < right; ++x)
            std::ranges::transform(sum, source(y, x), sum.begin(), std::plus{});
        }
        std::uint8_t* to = &picture_.pixels[((Index{row} * pitch_ + margin + i) * picture_.width +
                                             Index{column} * pitch_ + margin + j) *
                                            3];
        for (const float channel : sum)
          *to++ = static_cast<std::uint8_t>(std::lround(channel / (bottom - top) / (right - left)));
      }
    }
  }

  Images finish() { return std::move(picture_); }

 private:
  const Images& like_;
  int pitch_;
  Images picture_;
};

// A channel's map, stretched to 0..1 and read at the output whose field is centred on a pixel.
class HeatMap {
 public:
  HeatMap(const Layer& layer, const std::vector<float>& values)
      : layer_(layer), values_(values), range_(std::ranges::minmax(values)) {}

  Colour over(const Colour& pixel, int row, int column) const {
    const float value = values_[position(row, layer_.output.h) * layer_.output.w +
                                position(column, layer_.output.w)];
    const float heat =
        range_.max > range_.min ? (value - range_.min) / (range_.max - range_.min) : 0;
    const Colour tint = {255 * std::min(2 * heat, 1.0F), 255 * std::max(2 * heat - 1, 0.0F),
                         160 * (1 - heat)};
    const float grey = (pixel[0] + pixel[1] + pixel[2]) / 3;
    return {(grey + tint[0]) / 2, (grey + tint[1]) / 2, (grey + tint[2]) / 2};
  }

 private:
  Index position(int pixel, int outputs) const {
    const ReceptiveField& field = layer_.field;
    return std::clamp<Index>(
        std::lround((pixel - field.offset - (field.size - 1) / 2.0) / field.stride), 0,
        outputs - 1);
  }

  const Layer& layer_;
  const std::vector<float>& values_;
  std::ranges::minmax_result<float> range_;
};

View field_of(const Layer& layer, int row) {
  const ReceptiveField& field = layer.field;
  const int top = field.offset + row / layer.output.w * field.stride,
            left = field.offset + row % layer.output.w * field.stride;
  return {1.0 * top, 1.0 * left, 1.0 * field.size};
}

}  // namespace

int cell_pitch(const Images& images) {
  const int side = std::max(images.height, images.width);
  return (side <= 64 ? 64 / side * side : 96) + 2 * margin;
}

Images draw_clusters(const Network& network, const LayerClusters& layer,
                     std::span<const ClusterSurvey> clusters, const Images& images, int members) {
  const Layer& of = network.layers()[layer.layer];
  Sheet sheet(images, static_cast<int>(clusters.size()), members);
  for (int row = 0; row < std::ssize(clusters); ++row) {
    for (int column = 0; column < std::ssize(clusters[row].nearest); ++column) {
      const Member& member = clusters[row].nearest[column];
      const auto plain = [&](int y, int x) { return colour_at(images, member.image, y, x); };
      if (layer.mode == ClusterMode::channel) {
        const HeatMap map(of, member.map);
        sheet.draw(row, column, whole(images),
                   [&](int y, int x) { return map.over(plain(y, x), y, x); });
      } else {
        sheet.draw(row, column,
                   layer.mode == ClusterMode::spatial ? field_of(of, member.row) : whole(images),
                   plain);
      }
    }
  }
  return sheet.finish();
}

Images draw_reconstructions(const SavedRun& run, const Images& images) {
  Images outputs = images;
  infer(run.model(), run.on_device(images), {.batch = images.count()},
        [&](const Tensor&, const Tensor& y, BatchRange) {
          std::ranges::transform(y.download(), outputs.pixels.begin(), [](float value) {
            return static_cast<std::uint8_t>(std::lround(255 * value));
          });
        });
  Sheet sheet(images, 2, images.count());
  for (int i = 0; i < images.count(); ++i) {
    sheet.draw(0, i, whole(images), [&](int y, int x) { return colour_at(images, i, y, x); });
    sheet.draw(1, i, whole(images), [&](int y, int x) { return colour_at(outputs, i, y, x); });
  }
  return sheet.finish();
}

}  // namespace parsimony
