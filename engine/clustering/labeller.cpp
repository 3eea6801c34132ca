#include "engine/clustering/labeller.h"

#include "engine/error.h"

namespace parsimony {
namespace {

constexpr int rows_for_axes = 1024, rows_in_trial = 2048;
// In pairs of a row and a centre. Finding the axes and timing them takes about 5 million.
constexpr double least_work_for_axes = 8e7, least_work_for_many_axes = 4e9;

}  // namespace

Encode Labeller::Encoder::of_centers(const Buffer<float>& centers) const {
  return {static_cast<int>(centers.size() / dim),
          dim,
          width,
          center_levels,
          centers.data(),
          origin.data(),
          axes.data(),
          center_bytes.data(),
          center_lengths.data()};
}

Encode Labeller::Encoder::of_rows(Index at, int count, const float* x) const {
  return {count,
          dim,
          width,
          row_levels,
          x,
          origin.data(),
          axes.data(),
          row_bytes.data() + at * width,
          row_lengths.data() + at * CodeLengths::floats};
}

AssignByCodes Labeller::Encoder::filtered(const Assign& assign, Index at) const {
  const Encode rows = of_rows(at, assign.rows.count, assign.x);
  return {assign, width, {rows.bytes, rows.lengths}, {center_bytes.data(), center_lengths.data()}};
}

Labeller::Labeller(Device& device, const RowSource& rows, const Buffer<float>& centers,
                   std::size_t memory, int width)
    : device_(device),
      rows_(rows),
      centers_(centers),
      memory_(memory),
      k_(static_cast<int>(centers.size() / rows.dim)),
      given_width_(width),
      labels_(device, rows.rows_at_once()) {
  if (width < 0 || width % PrincipalAxes::multiple != 0 ||
      width > std::min({rows.dim, rows.count, rows_for_axes}))
    throw Error("{} rows of {} cannot have codes of width {}", rows.count, rows.dim, width);
}

Assign Labeller::plain(int count, const float* x, int* labels) const {
  return {{count, rows_.dim}, k_, x, centers_.data(), labels, true};
}

Labeller::Encoder Labeller::encoder_for(int width, int rows) const {
  const PrincipalAxes& axes = axes_.value();
  return {rows_.dim,
          width,
          {device_, axes.origin()},
          {device_, axes.mixed(width)},
          {device_, Index{k_} * CodeLengths::floats},
          {device_, Index{rows} * CodeLengths::floats},
          {device_, Index{k_} * width},
          {device_, Index{rows} * width}};
}

// From the widest.
std::vector<int> Labeller::widths_worth_trying(int passes) const {
  const int count = rows_.share().count;
  const double work = 1.0 * count * k_ * passes;
  if ((work < least_work_for_axes && !axes_) || count < 4 * rows_in_trial ||
      rows_.dim > widest_code ||
      std::ranges::count(device_.backend().chooser().disabled(), "axes") > 0)
    return {};
  std::vector<int> widths{256, 192, 128, 96, 64, 32};
  std::erase_if(widths, [&](int width) {
    const double for_codes = (1.0 * count + 2 * k_) * (width + 1.0 * sizeof(CodeLengths));
    const double for_samples = 12.0 * (rows_for_axes + rows_in_trial) * rows_.dim;
    return 2 * width > rows_.dim || width > k_ ||
           (width > 128 && work < least_work_for_many_axes) ||
           for_codes + for_samples > static_cast<double>(memory_);
  });
  return widths;
}

int Labeller::fastest_width(const std::vector<int>& widths, const Points& sample,
                            int passes) const {
  const DeviceInput x(device_, sample.values);
  const Buffer<int> labels(device_, sample.count());
  const Assign assign = plain(sample.count(), x.data(), labels.data());
  const auto seconds = [&](const auto& operation) {
    const auto once = [&] { return device_.backend().time([&] { device_.run(operation); }); };
    const double first = once();
    return std::min(first, once());
  };
  // The clock is noisy, so codes must win clearly. If wide ones do not, narrow ones rule out less.
  const double to_beat = 0.85 * seconds(assign);
  double least = passes * to_beat;
  int fastest = 0;
  for (const int width : widths) {
    const Encoder encoder = encoder_for(width, sample.count());
    device_.run(encoder.of_centers(centers_));
    const double to_encode = seconds(encoder.of_rows(0, sample.count(), x.data()));
    const double to_label = seconds(encoder.filtered(assign, 0));
    const double total = (width == width_ ? 0 : to_encode) + passes * to_label;
    if (total < least) least = total, fastest = width;
    if (to_label > to_beat && width <= 96) break;
  }
  return fastest;
}

void Labeller::plan(int passes) {
  int width = given_width_;
  const std::vector<int> widths = width > 0 ? std::vector{width} : widths_worth_trying(passes);
  if (widths.empty()) return;
  if (!axes_)
    axes_.emplace(device_, rows_.select(some_indices(rows_.count, rows_for_axes, 1)), widths[0]);
  if (width == 0)
    width =
        fastest_width(widths, rows_.select(some_indices(rows_.count, rows_in_trial, 2)), passes);
  if (std::exchange(width_, width) == width) return;
  encoder_.reset();
  device_.trim();
  if (width > 0) encoder_ = encoder_for(width, rows_.share().count);
  rows_encoded_ = false;
}

void Labeller::pass(const std::function<void(int, const float*, const Labels&)>& visit) {
  if (encoder_) device_.run(encoder_->of_centers(centers_));
  rows_.for_each_block([&](int at, int count, const float* x) {
    const Assign assign = plain(count, x, labels_.data());
    if (encoder_ && !rows_encoded_) device_.run(encoder_->of_rows(at, count, x));
    encoder_ ? device_.run(encoder_->filtered(assign, at)) : device_.run(assign);
    visit(at, x, labels_.download(0, count));
  });
  rows_encoded_ = true;
}

}  // namespace parsimony
