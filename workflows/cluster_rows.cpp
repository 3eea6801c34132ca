#include "workflows/cluster_rows.h"

#include <chrono>
#include <numeric>

#include "datasets/files/contents.h"
#include "kernels/host_memory.h"
#include "workflows/kmeans/file_rows.h"
#include "workflows/kmeans/kmeans_folder.h"
#include "workflows/runs/setup.h"

namespace parsimony {
namespace {

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void check_request(const ClusterRowsOptions& options) {
  if (options.out.empty()) throw UsageError("--out is empty");
  if (options.k < 1) throw UsageError("-k must be at least 1, not {}", options.k);
  if (options.iterations < 0) throw UsageError("--iterations cannot be negative");
}

std::vector<float> read_first_centers(const ClusterRowsOptions& options, const RowFile& rows) {
  if (options.init.empty()) return {};
  RowFile file(options.init);
  if (file.rows() != options.k || file.columns() != rows.columns()) {
    throw UsageError("--init {} has {} centres of {} values, and -k and the rows call for {} of {}",
                     options.init, file.rows(), file.columns(), options.k, rows.columns());
  }
  file.convert_like(rows);
  std::vector<float> centers(Index{options.k} * rows.columns());
  file.read(0, options.k, centers.data());
  file.check(0, options.k, centers.data());
  return centers;
}

std::string name_of_job(const FileRows& rows, const RowFile& file, const KMeansOptions& options) {
  const auto hash = [](const auto& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return ContentHash::of({reinterpret_cast<const char*>(bytes.data()), bytes.size()})
        .fingerprint();
  };
  return fmt::format("rows {}, shifts {}, scale {}, k {}, start {}", rows.fingerprint(),
                     hash(file.shifts()), file.scale(), options.k,
                     options.start.empty() ? std::to_string(options.seed) : hash(options.start));
}

// How --memory is shared between the rows and the k-means.
class MemoryPlan {
 public:
  MemoryPlan(const ClusterRowsOptions& options, const RowFile& file, const KMeansOptions& kmeans,
             const Device& device, const Communicator& world) {
    const std::size_t row_bytes = file.columns() * sizeof(float);
    const std::size_t held = resident_bytes() + margin;
    limit_ = host_memory_left() / world.local_size() / 8 * 7;
    if (options.memory > 0) limit_ = std::min(limit_, options.memory);
    const std::size_t block_bytes = std::clamp<std::size_t>(limit_ / 16, 4 << 20, 32 << 20);
    rows.block = static_cast<int>(std::clamp<std::size_t>(block_bytes / row_bytes, 1, file.rows()));
    rows.threads = options.device.threads > 0 ? options.device.threads
                   : world.local_size() > 1   ? 1
                                              : 0;

    const std::size_t share = world.share(file.rows()).count * row_bytes;
    const std::size_t to_iterate = kmeans_bytes(file.rows(), file.columns(), kmeans);
    const std::size_t beside = held + rows.block * row_bytes;
    if (beside + to_iterate > limit_) refuse(beside + to_iterate - limit_);
    // Rows are only kept if that leaves room for their codes, and for sums of many limbs.
    const std::size_t to_keep = share + share / 8 + 3 * to_iterate;
    const bool on_gpu = device.backend().kind() == "cuda";
    rows.resident = to_keep < (on_gpu ? device.backend().available_bytes() : limit_ - beside);
    for_kmeans = limit_ - beside - (rows.resident && !on_gpu ? share : 0);
    if (on_gpu && !rows.resident)
      for_kmeans = std::min(for_kmeans, device.backend().available_bytes() / 2);
  }

  [[noreturn]] void refuse(std::size_t lacking) const {
    throw Error("this k-means needs about {}M of memory, and --memory or the machine allows {}M",
                ((limit_ + lacking) * 17 / 16 >> 20) + 4, limit_ >> 20);
  }

  FileRows::Plan rows{};
  std::size_t for_kmeans;

 private:
  static constexpr std::size_t margin = 24 << 20;  // for code that has not run yet, and scratch
  std::size_t limit_;
};

void share_progress(KMeansProgress& progress, Index values, Communicator& world) {
  std::vector<double> facts{1.0 * progress.iterations, progress.seconds,
                            progress.centers.empty() ? 0.0 : 1.0};
  world.sum(facts);
  if (facts[2] == 0) return;
  progress = {static_cast<int>(facts[0]), facts[1], std::move(progress.centers)};
  progress.centers.resize(values);
  Device host(DeviceChoice::cpu);
  world.broadcast(host, progress.centers.data(), values, 0);
}

}  // namespace

ClusteredFile cluster_rows(const ClusterRowsOptions& options, const Monitor& monitor,
                           Communicator& world) {
  const MonitorScope scope(world.leads() ? monitor : Monitor{});
  check_request(options);
  const RowFile file(options.rows);
  if (options.k > file.rows() && (options.init.empty() || options.iterations > 0))
    throw UsageError("-k {} is more than the {} of {}", options.k, counted(file.rows(), "row"),
                     options.rows);
  KMeansOptions plan{
      .k = options.k, .seed = options.seed, .start = read_first_centers(options, file)};
  Device device = open_device(options.device, world);
  const MemoryPlan memory(options, file, plan, device, world);
  std::optional<KMeansFolder> folder;
  if (world.leads()) folder.emplace(options.out, std::vector{options.rows, options.init});
  note_device(device, world);
  FileRows rows(device, file, memory.rows, world);

  const std::string job = name_of_job(rows, file, plan);
  KMeansProgress before = folder ? folder->read_progress(job) : KMeansProgress{};
  if (before.iterations > options.iterations) {
    throw UsageError(
        "{} has an unfinished run that is at iteration {}; ask for at least that many, or choose "
        "another --out",
        options.out, before.iterations);
  }
  share_progress(before, Index{options.k} * file.columns(), world);
  if (!before.centers.empty()) {
    note("resuming after {}", counted(before.iterations, "iteration"));
    plan.start = std::move(before.centers);
  }

  const double start = steady_seconds() - before.seconds;
  double next_save = steady_seconds() + 0.5;
  Stage stage("k-means");
  stage.reach(before.iterations, options.iterations);
  plan.max_iterations = options.iterations - before.iterations;
  plan.memory = memory.for_kmeans;
  plan.progress = [&](int iterations, Index moved, const Buffer<float>& centers) {
    const int done = before.iterations + iterations;
    const std::string status = counted(moved, "row") + (iterations == 0 ? " labelled" : " moved");
    if (const double now = steady_seconds(); folder && now > next_save) {
      folder->save_progress(job, {done, now - start, centers.download()});
      next_save =
          now + std::max(0.5, 30 * (steady_seconds() - now));  // so saving takes little time
    }
    if (!stage.goes_on(done + 1, options.iterations, status,
                       fmt::format("iteration {}/{}: {}", done + 1, options.iterations, status)))
      throw Stopped("stopped after {}", counted(done, "iteration"));
  };
  const RowSource source = rows.source();
  const KMeans result = [&] {
    try {
      return kmeans(device, source, plan);
    } catch (const NeedsMemory& need) {
      memory.refuse(need.more_bytes);
    }
  }();
  const std::vector<double> distances =
      squared_distances(device, source, result.centers, result.labels);
  std::vector<bool> is_used(options.k);
  for (const int label : result.labels) is_used[label] = true;

  const ClusteredFile done{
      .inertia =
          std::accumulate(distances.begin(), distances.end(), 0.0) / file.scale() / file.scale(),
      .iterations = before.iterations + result.iterations,
      .empty_clusters = static_cast<int>(std::count(is_used.begin(), is_used.end(), false)),
      .seconds = steady_seconds() - start};
  if (folder) {
    device.trim();
    folder->finish(result, file,
                   {{"inertia", done.inertia},
                    {"iterations", done.iterations},
                    {"seconds", done.seconds},
                    {"empty_clusters", done.empty_clusters},
                    {"code_width", result.code_width},
                    {"device", device.backend().description()}});
  }
  return done;
}

}  // namespace parsimony
