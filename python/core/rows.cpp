// The engine's k-means on the caller's own rows.
#include <sys/mman.h>

#include <numeric>

#include "datasets/files/row_file.h"
#include "engine/clustering/kmeans.h"
#include "python/core/bindings.h"
#include "workflows/runs/setup.h"

namespace parsimony {
namespace {

using Matrix = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// The shifts and the scale that parsimony-kmeans would choose for the file with these bytes.
std::pair<std::vector<double>, double> conversion_of(const nb::bytes& npy) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      fdopen(memfd_create("rows", MFD_CLOEXEC), "w"), std::fclose);
  if (!file || std::fwrite(npy.c_str(), npy.size(), 1, file.get()) != 1 ||
      std::fflush(file.get()) != 0)
    throw Error("cannot hold a sample of the rows: {}", std::strerror(errno));
  const std::string name = fmt::format("/proc/self/fd/{}", fileno(file.get()));
  try {
    const RowFile rows(name);
    return {rows.shifts(), rows.scale()};
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    if (!message.starts_with(name)) throw;
    throw UsageError("X{}", message.substr(name.size()));
  }
}

// A CPU reads the rows where they lie. A GPU gets a copy of them all if there is room, and else of
// one block at a time.
class CallersRows {
 public:
  CallersRows(Device& device, const Matrix& x, int k, const Watch& watch)
      : values_(x.data(), x.size()),
        count_(static_cast<int>(x.shape(0))),
        dim_(static_cast<int>(x.shape(1))),
        watch_(watch) {
    // A stop is noticed between blocks, so each is a fraction of a second's work.
    const Index quick = std::max<Index>((Index{1} << 35) / k / dim_, 4096);
    block_ = static_cast<int>(std::min<Index>({quick, RowSource::largest_block(dim_), count_}));
    if (device.backend().kind() == "cpu") return;
    is_resident_ = 2 * values_.size_bytes() < device.backend().available_bytes();
    copy_ = is_resident_ ? Buffer<float>(device, values_) : Buffer<float>(device, block_ * dim_);
  }

  RowSource source() const {
    return {count_, static_cast<int>(dim_), block_, std::bind_front(&CallersRows::read, this),
            std::bind_front(&CallersRows::select, this)};
  }

 private:
  const float* read(int first, int count) const {
    watch_.throw_if_stopped();
    if (is_resident_) return (copy_ ? copy_.data() : values_.data()) + first * dim_;
    copy_.upload(values_.subspan(first * dim_, count * dim_));
    return copy_.data();
  }

  Points select(std::span<const int> which) const {
    Points some = Points::zeros(std::ssize(which), static_cast<int>(dim_));
    for (Index i = 0; i < std::ssize(which); ++i)
      std::ranges::copy(values_.subspan(which[i] * dim_, dim_), some[i].begin());
    return some;
  }

  std::span<const float> values_;
  int count_, block_;
  Index dim_;
  const Watch& watch_;
  bool is_resident_ = true;
  Buffer<float> copy_;
};

// The centres, the labels, the inertia if it is wanted, and the number of iterations.
nb::tuple cluster_matrix(Watch& watch, const Matrix& x, int k, int iterations,
                         const std::optional<Matrix>& start, bool scores, const TypedFlags& flags) {
  double inertia = 0;
  KMeans found = watch.run([&](const Monitor&) {
    const Settings settings = settings_of(flags);
    Device device = open_device(settings.device);
    const CallersRows rows(device, x, k, watch);
    KMeansOptions options{.k = k, .max_iterations = iterations};
    options.seed = settings.seed;
    if (start) options.start.assign(start->data(), start->data() + start->size());
    Stage stage("k-means");
    stage.reach(0, iterations);
    options.progress = [&](int done, Index moved, const Buffer<float>&) {
      stage.goes_on(done + 1, iterations, done == 0 ? "" : counted(moved, "row") + " moved");
    };
    KMeans result = kmeans(device, rows.source(), options);
    if (scores) {
      const std::vector<double> distances =
          squared_distances(device, rows.source(), result.centers, result.labels);
      inertia = std::accumulate(distances.begin(), distances.end(), 0.0);
    }
    return result;
  });
  return nb::make_tuple(to_array(std::move(found.centers)), to_array(std::move(found.labels)),
                        inertia, found.iterations);
}

}  // namespace

void bind_rows(nb::module_& module) {
  using namespace nb::literals;
  module.def("conversion_of", conversion_of);
  module.def("kmeans", cluster_matrix, "watch"_a, "x"_a.noconvert(), "k"_a, "iterations"_a,
             "start"_a.none(), "scores"_a, "flags"_a);
}

}  // namespace parsimony
