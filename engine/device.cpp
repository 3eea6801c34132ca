#include "engine/device.h"

#include <algorithm>

#include "engine/error.h"

namespace parsimony {
namespace {

std::unique_ptr<Backend> open_backend(DeviceChoice choice, const BackendOptions& options) {
  if (choice == DeviceChoice::cpu) return open_cpu_backend(options);
  try {
    return open_cuda_backend(options);
  } catch (const std::runtime_error& error) {
    if (choice == DeviceChoice::cuda || options.conv == ConvProvider::cudnn)
      throw Error("cannot use CUDA: {}", error.what());
    return open_cpu_backend(options);
  }
}

class CountingBackend final : public Backend {
 public:
  std::string kind() const override { return "counting"; }
  std::string description() const override { return "no device"; }
  std::size_t available_bytes() const override { return SIZE_MAX; }
  void* allocate(std::size_t) override { return &nowhere_; }
  void release(void*) override {}
  void copy(void*, const void*, std::size_t) override {}
  void synchronize() override {}
  void run(const Operation&) override {}
  Work capture(const Work& work) override { return work; }
  double time(const Work&) override { return 0; }

 private:
  std::max_align_t nowhere_{};
};

}  // namespace

std::unique_ptr<Backend> open_counting_backend() { return std::make_unique<CountingBackend>(); }

Device::Device(DeviceChoice choice, const BackendOptions& options)
    : Device(open_backend(choice, options)) {}

Device::~Device() {
  for (const Block& block : blocks_) {
    if (block.memory) backend_->release(block.memory);
  }
}

void Device::trim() {
  backend_->synchronize();
  for (const auto& [bytes, cached] : std::exchange(free_, {})) {
    for (Block* block : cached) {
      backend_->release(block->memory);
      *block = {nullptr, 0, true};
    }
  }
}

Device::Block* Device::acquire(std::size_t bytes) {
  std::vector<Block*>& cached = free_[bytes];
  if (cached.empty())
    cached.push_back(&blocks_.emplace_back(
        Block{backend_->allocate(std::max<std::size_t>(bytes, 1)), bytes, false}));
  Block* block = cached.back();
  cached.pop_back();
  block->in_use = true;
  if (capturing_) captured_.push_back(block);
  return block;
}

void Device::release(Block* block) {
  block->in_use = false;
  free_[block->bytes].push_back(block);
}

std::size_t Device::reserved_bytes() const {
  std::size_t total = 0;
  for (const Block& block : blocks_) total += block.bytes;
  return total;
}

Backend::Work Device::capture(const Backend::Work& work) {
  captured_.clear();
  capturing_ = true;
  Backend::Work replay = backend_->capture(work);
  capturing_ = false;
  return [replay = std::move(replay), blocks = captured_] {
    if (std::ranges::any_of(blocks, &Block::in_use))
      throw Error(
          "the captured step's memory has since been trimmed, or is held by a newer tensor");
    replay();
  };
}

}  // namespace parsimony
