#include "tests/cases/cases.h"

namespace parsimony::cases {
namespace {

// Their sums and products are exact, so every device rounds them to the same bytes.
std::vector<float> in_sixteenths(std::vector<float> values) {
  for (float& value : values) value = std::round(16 * value) / 16;
  return values;
}

// The first `width` columns, mixed in fours.
std::vector<float> mixed_first_columns(int dim, int width) {
  std::vector<float> axes(Index{dim} * width);
  for (Index d = 0; d < width; ++d) {
    for (Index j = d / 4 * 4; j < d / 4 * 4 + 4; ++j) axes[d * width + j] = d == j ? -0.5F : 0.5F;
  }
  return axes;
}

}  // namespace

Case encode(int count, int dim, int width) {
  return [=](Operands& o) {
    return Encode{count,
                  dim,
                  width,
                  row_levels,
                  o.input(in_sixteenths(o.random(Index{count} * dim))),
                  o.input(in_sixteenths(o.random(dim))),
                  width < dim ? o.input(mixed_first_columns(dim, width)) : nullptr,
                  o.output<std::uint8_t>("bytes", Index{count} * width),
                  o.output("lengths", Index{count} * CodeLengths::floats)};
  };
}

Case assign_exactly(const Clustering& c) {
  return [c](Operands& o) {
    const ClusteredRows made = clustered_rows(c);
    return Assign{
        c.rows, c.k, o.input(made.x), o.input(made.centers), o.output<int>("labels", c.rows.count),
        true};
  };
}

Case assign_by_codes(const Clustering& c, int width) {
  return [=](Operands& o) {
    const ClusteredRows made = clustered_rows(c);
    const int dim = c.rows.dim;
    const std::vector<float> origin(dim, 1),
        axes = width < dim ? mixed_first_columns(dim, width) : std::vector<float>();
    const auto codes_of = [&](const std::vector<float>& x, int count, int levels) {
      std::vector<std::uint8_t> bytes(Index{count} * width);
      std::vector<float> lengths(Index{count} * CodeLengths::floats);
      reference::run(Encode{count, dim, width, levels, x.data(), origin.data(),
                            axes.empty() ? nullptr : axes.data(), bytes.data(), lengths.data()});
      bytes.insert(bytes.begin(), o.shift() * (code_multiple - 1), 0);  // codes are always aligned
      return Codes{o.input(bytes) + o.shift() * (code_multiple - 1), o.input(lengths)};
    };
    return AssignByCodes{assign_exactly(c).as<Assign>(o), width,
                         codes_of(made.x, c.rows.count, row_levels),
                         codes_of(made.centers, c.k, center_levels)};
  };
}

Case magnitude_range(Index count) {
  return [=](Operands& o) {
    return MagnitudeRange{count, o.input(in_sixteenths(o.random(count))), o.output<int>("bits", 2)};
  };
}

Case move_rows(int count, int dim, int k) {
  return [=](Operands& o) {
    constexpr Limbs limbs{3, 3, 4};
    std::vector<int> starts(k + 1), moves(Index{2} * count);
    for (int cluster = 0; cluster <= k; ++cluster) starts[cluster] = cluster * 2 * count / k;
    for (int i = 0; i < 2 * count; ++i) moves[i] = Random{}.below(i, count) ^ (i % 3 == 2 ? ~0 : 0);
    std::vector<float> x = o.random(Index{count} * dim);
    for (float& value : x) value = std::round(512 * value) / 512;
    return MoveRows{count,
                    dim,
                    k,
                    limbs,
                    o.input(x),
                    o.input(starts),
                    o.input(moves),
                    o.state("sums", std::vector<double>(Index{k} * limbs.count * dim, 1))};
  };
}

Case means_of_sums(int dim, int k) {
  return [=](Operands& o) {
    std::vector<int> counts(k);
    for (int cluster = 0; cluster < k; ++cluster) counts[cluster] = (cluster + 1) % 3;
    return MeansOfSums{k,
                       dim,
                       2,
                       o.normal<double>(Index{2} * k * dim),
                       o.input(counts),
                       o.state("centers", o.random(Index{k} * dim))};
  };
}

Case center_distances(const Clustering& c) {
  return [c](Operands& o) {
    const ClusteredRows made = clustered_rows(c);
    return CenterDistances{c.rows.count,
                           c.rows.dim,
                           c.k,
                           o.input(made.x),
                           o.input(made.centers),
                           o.input(made.labels),
                           o.output<double>("distances", c.rows.count)};
  };
}

}  // namespace parsimony::cases
