#include "kernels/backend.h"

namespace parsimony {
namespace {

class CountingBackend final : public Backend {
 public:
  CountingBackend(std::vector<AnyOperation>* list, Precision precision)
      : list_(list), precision_(precision) {}

  std::string kind() const override { return "counting"; }
  std::string description() const override { return "no device"; }
  Precision precision() const override { return precision_; }
  std::size_t available_bytes() const override { return SIZE_MAX; }
  // Each array needs addresses of its own, or tensors would seem to share their values.
  void* allocate(std::size_t bytes) override {
    const std::uintptr_t address = std::exchange(next_, next_ + round_up(bytes + 1, alignment));
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  }
  void release(void*) override {}
  void copy(void*, const void*, std::size_t) override {}
  void synchronize() override {}
  void submit(const AnyOperation& operation) override {
    if (list_) list_->push_back(operation);
  }
  Work capture(const Work& work) override { return work; }
  double time(const Work&) override { return 0; }

 private:
  static constexpr std::size_t alignment = 256;
  std::uintptr_t next_ = alignment;
  std::vector<AnyOperation>* list_;
  Precision precision_;
};

}  // namespace

std::unique_ptr<Backend> open_counting_backend() {
  return std::make_unique<CountingBackend>(nullptr, Precision::fp32);
}

std::unique_ptr<Backend> open_counting_backend(std::vector<AnyOperation>& list,
                                               Precision precision) {
  return std::make_unique<CountingBackend>(&list, precision);
}

}  // namespace parsimony
