#include "workflows/kmeans/file_rows.h"

#include "datasets/files/contents.h"
#include "datasets/files/in_parallel.h"
#include "engine/monitor.h"

namespace parsimony {

FileRows::FileRows(Device& device, const RowFile& file, Plan plan, Communicator& world)
    : device_(device), file_(file), plan_(plan), world_(world) {
  const Index dim = file.columns();
  const auto [first, mine] = world.share(file.rows());
  if (plan.resident || device.backend().kind() == "cuda")
    held_ = Buffer<float>(device, dim * (plan.resident ? mine : plan.block));
  Stage stage("reading");
  std::uint64_t hash = 0;
  for (int at = 0, count = 0; at < mine; at += count) {
    stage.reach(at, mine);
    count = std::min(plan.block, mine - at);
    const float* const x = on_host(first + at, count);
    hash += check_and_hash(first + at, count, x);
    if (plan.resident) held_.upload({x, static_cast<std::size_t>(count * dim)}, at * dim);
  }
  if (plan.resident) mapped_.reset(), converted_ = std::vector<float>();

  std::vector<double> halves{static_cast<double>(hash >> 32),
                             static_cast<double>(hash & UINT32_MAX)};
  world.sum(halves);
  hash = (static_cast<std::uint64_t>(halves[0]) << 32) + static_cast<std::uint64_t>(halves[1]);
  fingerprint_ = fmt::format("{}x{} {:016x}", file.rows(), dim, hash);
}

void FileRows::in_pieces(int count, const std::function<void(int, int)>& body) const {
  const int piece = std::max((1 << 18) / file_.columns(), 1);
  in_parallel(ceil_div(count, piece), {plan_.threads},
              [&](int i) { body(i * piece, std::min(piece, count - i * piece)); });
}

// A sum over the rows is the same in any order.
std::uint64_t FileRows::check_and_hash(int first, int count, const float* x) const {
  const std::size_t dim = file_.columns();
  std::atomic<std::uint64_t> total = 0;
  try {
    in_pieces(count, [&](int at, int some) {
      file_.check(first + at, some, x + at * dim);
      std::uint64_t sum = 0;
      for (int i = at; i < at + some; ++i) {
        const std::string_view row(reinterpret_cast<const char*>(x + i * dim), dim * sizeof(float));
        sum += Random{ContentHash::of(row).low}.bits(first + i);
      }
      total += sum;
    });
  } catch (const std::runtime_error&) {
    file_.check(first, count, x);  // another thread may have had an earlier bad row
    throw;
  }
  return total;
}

const float* FileRows::on_host(int first, int count) {
  mapped_.reset();
  mapped_ = file_.map(first, count);
  if (mapped_) return mapped_.get();
  const Index dim = file_.columns();
  converted_.resize(plan_.block * dim);
  in_pieces(count, [&](int at, int some) { file_.read(first + at, some, &converted_[at * dim]); });
  return converted_.data();
}

const float* FileRows::on_device(int first, int count) {
  const std::size_t dim = file_.columns();
  if (plan_.resident) return held_.data() + (first - world_.share(file_.rows()).first) * dim;
  const float* const x = on_host(first, count);
  if (!held_) return x;
  held_.upload({x, count * dim});
  return held_.data();
}

RowSource FileRows::source() {
  const int count = file_.rows(), dim = file_.columns();
  RowSource rows{count,
                 dim,
                 plan_.resident ? RowSource::largest_block(dim) : plan_.block,
                 std::bind_front(&FileRows::on_device, this),
                 [this, dim](std::span<const int> which) {
                   Points some = Points::zeros(std::ssize(which), dim);
                   in_pieces(some.count(), [&](int at, int size) {
                     file_.read(which.subspan(at, size), some[at].data());
                   });
                   return some;
                 },
                 &world_};
  if (plan_.resident && world_.size() == 1 && device_.backend().kind() == "cpu")
    rows.select = RowSource::on(device_, count, dim, held_.data()).select;
  return rows;
}

}  // namespace parsimony
