// A back end with a caching allocator, and arrays that live on it.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "kernels/backend.h"

namespace parsimony {

enum class DeviceChoice { automatic, cpu, cuda };

class Device {
 public:
  struct Block {
    void* memory;
    std::size_t bytes;
    bool in_use;
  };

  explicit Device(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}
  // `automatic` takes the GPU if there is a usable one.
  explicit Device(DeviceChoice choice = DeviceChoice::automatic,
                  const BackendOptions& options = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  Backend& backend() const { return *backend_; }
  // Empty unless `automatic` fell back to the CPU.
  const std::string& why_not_gpu() const { return why_not_gpu_; }
  // A struct with PARSIMONY_KERNELS, or an AnyOperation.
  template <class Op = AnyOperation>
  void run(const Op& operation) const {
    backend_->submit(AnyOperation::of(operation));
  }
  template <class T>
  std::vector<T> download(const T* from, Index count) const {
    std::vector<T> values(count);
    backend_->copy(values.data(), from, count * sizeof(T));
    return values;
  }
  template <class T>
  void upload(std::span<const T> values, T* to) const {
    backend_->copy(to, values.data(), values.size_bytes());
  }
  // Like Backend::capture. The replay reuses the blocks that `work` used for temporaries, and
  // throws StaleCapture if one of them has since been given to something else.
  Backend::Work capture(const Backend::Work& work);

  // A step asks for the same sizes every time, so blocks are cached by exact size.
  Block* acquire(std::size_t bytes);
  void release(Block* block);
  // Gives the cached blocks back to the system. Earlier captures can no longer be replayed.
  void trim();
  std::size_t allocations() const { return blocks_.size(); }
  std::size_t reserved_bytes() const;

 private:
  Block* take_cached(std::size_t bytes);

  std::string why_not_gpu_;
  std::unique_ptr<Backend> backend_;
  std::deque<Block> blocks_;
  std::map<std::size_t, std::vector<Block*>> free_;
  std::vector<const Block*> captured_;
  bool capturing_ = false;
};

template <class T>
class Buffer {
 public:
  Buffer() = default;
  // Uninitialised.
  Buffer(Device& device, Index count)
      : block_(device.acquire(count * sizeof(T)), Release{&device}), count_(count) {}
  Buffer(Device& device, std::span<const T> values) : Buffer(device, std::ssize(values)) {
    upload(values);
  }

  static Buffer zeros(Device& device, Index count) {
    Buffer buffer(device, count);
    device.backend().clear(buffer.data(), count * sizeof(T));
    return buffer;
  }

  explicit operator bool() const { return block_ != nullptr; }
  T* data() const { return block_ ? static_cast<T*>(block_->memory) : nullptr; }
  Index size() const { return count_; }

  void upload(std::span<const T> values, Index at = 0) const {
    device().upload(values, data() + at);
  }
  std::vector<T> download(Index at, Index count) const {
    return device().download(data() + at, count);
  }
  std::vector<T> download() const { return download(0, count_); }

 private:
  struct Release {
    Device* device;
    void operator()(Device::Block* block) const { device->release(block); }
  };

  Device& device() const { return *block_.get_deleter().device; }

  std::unique_ptr<Device::Block, Release> block_{nullptr, Release{nullptr}};
  Index count_ = 0;
};

}  // namespace parsimony
