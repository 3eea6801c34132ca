#include "engine/device.h"

#include <algorithm>

#include "engine/error.h"

namespace parsimony {
namespace {

std::unique_ptr<Backend> open_backend(DeviceChoice choice, const BackendOptions& options,
                                      std::string& why_not_gpu) {
  if (choice == DeviceChoice::cpu) return open_cpu_backend(options);
  const bool required = choice == DeviceChoice::cuda || options.conv == ConvProvider::cudnn;
  try {
    return open_cuda_backend(options);
  } catch (const NoGpu& error) {
    if (required) throw MissingGpu("cannot use CUDA: {}", error.what());
    why_not_gpu = error.what();
  } catch (const NoBf16& error) {
    throw Error("{}", error.what());
  } catch (const std::runtime_error& error) {
    if (required) throw Error("cannot use CUDA: {}", error.what());
    why_not_gpu = error.what();
  }
  return open_cpu_backend(options);
}

}  // namespace

Device::Device(DeviceChoice choice, const BackendOptions& options)
    : backend_(open_backend(choice, options, why_not_gpu_)) {}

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

// Null if a new block is needed. A block that is used twice in a captured step would order
// operations that share nothing else.
Device::Block* Device::take_cached(std::size_t bytes) {
  std::vector<Block*>& cached = free_[bytes];
  if (cached.empty()) return nullptr;
  auto chosen = cached.end() - 1;
  if (capturing_ && std::ranges::count(captured_, *chosen) > 0) {
    const auto unused = std::ranges::find_if(
        cached, [&](const Block* block) { return std::ranges::count(captured_, block) == 0; });
    if (unused != cached.end() && backend_->spare_limit() > 0) {
      chosen = unused;
    } else if (void* memory = backend_->allocate_spare(std::max<std::size_t>(bytes, 1))) {
      return &blocks_.emplace_back(Block{memory, bytes, false});
    }
  }
  Block* const block = *chosen;
  cached.erase(chosen);
  return block;
}

Device::Block* Device::acquire(std::size_t bytes) {
  Block* block = take_cached(bytes);
  if (!block) {
    block = &blocks_.emplace_back(
        Block{backend_->allocate(std::max<std::size_t>(bytes, 1)), bytes, false});
  }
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
  const std::unique_ptr<bool, void (*)(bool*)> ends(&capturing_, [](bool* on) { *on = false; });
  Backend::Work replay = backend_->capture(work);
  return [replay = std::move(replay), blocks = captured_] {
    if (std::ranges::any_of(blocks, &Block::in_use))
      throw StaleCapture(
          "the captured step's memory has since been trimmed, or is held by a newer tensor");
    replay();
  };
}

}  // namespace parsimony
