#include "workflows/figures/pictures.h"

#include "datasets/framing.h"
#include "datasets/image_files.h"

namespace parsimony {
namespace {

// A file that has gone or changed since it was read falls back on what the network saw.
Picture best_picture(const Images& images, int image, bool wants_detail) {
  if (!images.files.empty() && wants_detail) {
    try {
      Picture whole = picture_of(images.files[image], 3, images.decoding, 640);
      if (images.decoding.framing == Framing::stretch ||
          (whole.width == images.width && whole.height == images.height))
        return whole;
      const int larger = std::max(1, 768 / std::max(images.height, images.width));
      const Images like{.height = larger * images.height,
                        .width = larger * images.width,
                        .channels = 3,
                        .decoding = images.decoding};
      Picture framed = Picture::of_size(like.width, like.height);
      frame_into(whole, like, framed.pixels.data());
      return framed;
    } catch (const std::runtime_error& error) {
      note("warning: {}", error.what());
    }
  }
  return {images.width, images.height, images.channels,
          load_images(images.select({&image, 1})).pixels};
}

// The pixels along one axis that a step of a cell covers, at least the one under its middle.
std::pair<int, int> covered(double start, double step, int size) {
  const auto first = static_cast<int>(std::floor(step < 1 ? start + step / 2 : start + 0.5));
  const int end = std::max(first + 1, static_cast<int>(std::floor(start + step + 0.5)));
  return {std::max(first, 0), std::min(step < 1 ? first + 1 : end, size)};
}

Overlay heat_map(const Layer& layer, const std::vector<float>& map) {
  return [&, range = std::ranges::minmax(map)](Colour pixel, double row, double column) {
    const float value = map_at(layer, map, row, column);
    const Colour tint =
        heat_colour(range.max > range.min ? (value - range.min) / (range.max - range.min) : 0);
    for (int c = 0; c < 3; ++c) pixel[c] = std::lerp(pixel[c], tint[c], 0.45F);
    return pixel;
  };
}

Overlay red_outline(const View& box, int pen) {
  Overlay overlay;
  overlay.outlines.push_back({box, {255, 30, 30}, pen});
  return overlay;
}

// The cell's pixels from `first` up to `end`, along one axis.
struct PixelRange {
  int first, end;

  int depth_of(int pixel) const { return std::min(pixel - first, end - 1 - pixel); }
};

void draw_outline(const Outline& outline, PixelRange rows, PixelRange columns, Images& cell) {
  const int rim = outline.has_rim ? 1 : 0;
  for (int i = std::max(rows.first - rim, 0); i < std::min(rows.end + rim, cell.height); ++i) {
    for (int j = std::max(columns.first - rim, 0); j < std::min(columns.end + rim, cell.width);
         ++j) {
      const int depth = std::min(rows.depth_of(i), columns.depth_of(j));
      if (depth >= outline.pen + rim) continue;
      std::ranges::copy(depth >= 0 && depth < outline.pen ? outline.colour : Colour{},
                        &cell.pixels[std::size_t{3} * (i * cell.width + j)]);
    }
  }
}

}  // namespace

Overlay box_round(const View& box, int side) { return red_outline(box, side > 100 ? 2 : 1); }

Images strip_of(const std::vector<Colour>& colours) {
  Images strip{1, static_cast<int>(colours.size()), 3, {}, {0}};
  for (const Colour& colour : colours)
    strip.pixels.insert(strip.pixels.end(), colour.begin(), colour.end());
  return strip;
}

Colour heat_colour(float heat) {
  return {255 * std::min(2 * heat, 1.0F), 255 * std::max(2 * heat - 1, 0.0F),
          200 * std::max(1 - 2 * heat, 0.0F)};
}

float map_at(const Layer& layer, const std::vector<float>& map, double row, double column) {
  const int height = layer.output.h, width = layer.output.w;
  const double y = position_at(layer, row, height), x = position_at(layer, column, width);
  const auto at = [&](double i, double j) {
    return map[static_cast<int>(i) * width + static_cast<int>(j)];
  };
  const auto along = [&](double i) {
    return std::lerp(at(i, x), at(i, std::ceil(x)), x - std::floor(x));
  };
  return static_cast<float>(std::lerp(along(y), along(std::ceil(y)), y - std::floor(y)));
}

double position_at(const Layer& layer, double pixel, int outputs) {
  const ReceptiveField& field = layer.field;
  return std::clamp<double>((pixel - field.offset - field.size / 2.0) / field.stride, 0,
                            outputs - 1);
}

// A deep layer's field is wider than the image, though its edges count for little. So no more than
// its middle five steps, or half of the image, is shown.
View field_of(const Layer& layer, int position) {
  const ReceptiveField& field = layer.field;
  const int half_image = field.stride * std::max(layer.output.h, layer.output.w) / 2;
  const double side = field.size > half_image && field.size > 64
                          ? std::min(5 * field.stride, half_image)
                          : field.size;
  const double inset = field.offset + (field.size - side) / 2;
  const int row = position / layer.output.w, column = position % layer.output.w;
  return {inset + row * field.stride, inset + column * field.stride, side, side};
}

Images draw_view(const Images& images, int image, std::optional<View> view, int side,
                 const Overlay& overlay) {
  const View part = view.value_or(View{0, 0, 1.0 * images.height, 1.0 * images.width});
  const bool wants_proportions = side > 96 && images.decoding.framing == Framing::stretch;
  Picture source =
      best_picture(images, image, wants_proportions || std::max(part.height, part.width) < side);
  const double down = 1.0 * source.height / images.height,
               across = 1.0 * source.width / images.width;
  const double height = part.height * down, width = part.width * across,
               step = std::max(height, width) / side;
  Images cell{side, side, 3, std::vector<std::uint8_t>(std::size_t{3} * side * side, 255), {0}};
  for (int at = 0; at < side * side; ++at) {
    const int i = at / side, j = at % side;
    const double y = (i - side / 2.0) * step + height / 2, x = (j - side / 2.0) * step + width / 2;
    const auto [top, bottom] = covered(part.top * down + y, step, source.height);
    const auto [left, right] = covered(part.left * across + x, step, source.width);
    if (top >= bottom || left >= right || y < -step / 2 || x < -step / 2 || y + step / 2 > height ||
        x + step / 2 > width)
      continue;
    Colour colour{};
    for (int row = top; row < bottom; ++row) {
      for (int column = left; column < right; ++column) {
        for (int c = 0; c < 3; ++c)
          colour[c] += source.at(row, column)[source.channels == 1 ? 0 : c];
      }
    }
    for (float& sum : colour) sum /= static_cast<float>((bottom - top) * (right - left));
    if (overlay.tint)
      colour = overlay.tint(colour, part.top + (y + step / 2) / down,
                            part.left + (x + step / 2) / across);
    for (int c = 0; c < 3; ++c)
      cell.pixels[3 * at + c] = static_cast<std::uint8_t>(std::min(colour[c] + 0.5F, 255.0F));
  }
  for (const Outline& outline : overlay.outlines) {
    const auto in_cell = [&](double start, double length, int size, double middle, double scale) {
      const auto pixel = [&](double place) {
        return static_cast<int>(
            std::lround((std::clamp<double>(place, 0, size) - middle) * scale / step + side / 2.0));
      };
      return PixelRange{pixel(start), std::max(pixel(start + length), pixel(start) + 1)};
    };
    const View& box = outline.box;
    draw_outline(
        outline, in_cell(box.top, box.height, images.height, part.top + part.height / 2, down),
        in_cell(box.left, box.width, images.width, part.left + part.width / 2, across), cell);
  }
  return cell;
}

Images draw_member(const Layer& layer, ClusterMode mode, const Member& member, const Images& images,
                   int side) {
  if (mode == ClusterMode::spatial && layer.field.size == layer.field.stride &&
      layer.field.size > 8) {
    // A transformer's patch says little without what is round it.
    const View patch = field_of(layer, member.row);
    const double room =
                     std::min<double>({5 * patch.height, 1.0 * images.height, 1.0 * images.width}),
                 margin = (room - patch.height) / 2;
    const View context{std::clamp(patch.top - margin, 0.0, images.height - room),
                       std::clamp(patch.left - margin, 0.0, images.width - room), room, room};
    return draw_view(images, member.image, context, side, box_round(patch, side));
  }
  if (mode == ClusterMode::spatial)
    return draw_view(images, member.image, field_of(layer, member.row), side);
  return draw_view(images, member.image, std::nullopt, side,
                   mode == ClusterMode::channel ? heat_map(layer, member.map) : Overlay());
}

Images in_a_row(const std::vector<Images>& cells, int columns) {
  constexpr int margin = 2;
  const std::size_t side = cells.at(0).height, pitch = side + margin + margin;
  Images row{static_cast<int>(pitch),
             static_cast<int>(columns * pitch),
             3,
             std::vector<std::uint8_t>(3 * pitch * pitch * columns, 255),
             {0}};
  for (std::size_t n = 0; n < cells.size(); ++n) {
    for (std::size_t i = 0; i < side; ++i)
      std::copy_n(&cells[n].pixels[3 * i * side], 3 * side,
                  &row.pixels[3 * ((i + margin) * row.width + n * pitch + margin)]);
  }
  return row;
}

Images draw_reconstruction(const TrainedModel& run, const Images& one_image, int side) {
  Images output{one_image.height, one_image.width, one_image.channels, {}, {0}};
  infer(run.model(), run.on_device(one_image), {.batch = 1},
        [&](const Tensor&, const Tensor& y, BatchRange) {
          for (const float value : y.download())
            output.pixels.push_back(
                static_cast<std::uint8_t>(std::lround(255 * std::clamp(value, 0.0F, 1.0F))));
        });
  return draw_view(output, 0, std::nullopt, side);
}

}  // namespace parsimony
