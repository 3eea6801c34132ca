// MPI starts the processes and carries whatever is in host memory.
#include <mpi.h>

#include "engine/distributed/gpu_links.h"
#include "engine/error.h"

namespace parsimony {
namespace {

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    int threading = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank_);
    MPI_Comm_size(machine, &local_size_);
    MPI_Comm_free(&machine);
  }
  ~MpiCommunicator() override {
    gpu_links_.reset();
    MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_rank() const override { return local_rank_; }
  int local_size() const override { return local_size_; }

  void sum(Device& device, float* values, Index count) override {
    if (GpuLinks* links = links_for(device)) return links->sum(values, count);
    MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  }
  void broadcast(Device& device, float* values, Index count, int root) override {
    if (GpuLinks* links = links_for(device)) return links->broadcast(values, count, root);
    MPI_Bcast(values, static_cast<int>(count), MPI_FLOAT, root, MPI_COMM_WORLD);
  }
  void sum(std::span<double> values) override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
  }
  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  GpuLinks* links_for(Device& device) {
    if (!gpu_links_ && device.backend().kind() == "cuda") gpu_links_ = link_gpus(*this, device);
    return gpu_links_.get();
  }

  int rank_ = 0, size_ = 1, local_rank_ = 0, local_size_ = 1;
  std::unique_ptr<GpuLinks> gpu_links_;
};

}  // namespace

std::unique_ptr<Communicator> join_processes() {
  if (launched_processes() == 1) return std::make_unique<Communicator>();
  auto world = std::make_unique<MpiCommunicator>();
  if (world->size() == 1)
    throw Error("{} processes were started, but MPI sees each one alone; try srun --mpi=pmix",
                launched_processes());
  return world;
}

}  // namespace parsimony
