#include "tests/cases/step_check.h"

#include <set>

#include "engine/error.h"

namespace parsimony {
namespace {

// Another back end, with a call after each operation that makes a choice.
class Watched final : public Backend {
 public:
  Watched(Backend& inner, std::function<void(const AnyOperation&)> after)
      : inner_(inner), after_(std::move(after)) {}

  std::string kind() const override { return inner_.kind(); }
  std::string description() const override { return inner_.description(); }
  Precision precision() const override { return inner_.precision(); }
  std::size_t available_bytes() const override { return inner_.available_bytes(); }
  void* allocate(std::size_t bytes) override { return inner_.allocate(bytes); }
  void release(void* memory) override { inner_.release(memory); }
  void copy(void* to, const void* from, std::size_t bytes) override {
    inner_.copy(to, from, bytes);
  }
  void synchronize() override { inner_.synchronize(); }
  Work capture(const Work&) override { throw CopyInCapture(); }
  double time(const Work& work) override { return inner_.time(work); }
  void submit(const AnyOperation& operation) override {
    static const std::set<std::string> choosing = {"Activate",   "Normalize", "PoolForward",
                                                   "LrnForward", "Assign",    "SeedCenters"};
    inner_.submit(operation);
    if (choosing.contains(operation.name)) after_(operation);
  }

 private:
  Backend& inner_;
  std::function<void(const AnyOperation&)> after_;
};

template <class T>
T* start_of(const Access::Bytes& array) {
  return reinterpret_cast<T*>(array.begin);  // NOLINT(performance-no-int-to-ptr)
}

// The array as the oracle would hold it, so with bfloat16 widened.
std::vector<std::byte> contents_of(const Device& device, const Access::Bytes& array) {
  const auto size = static_cast<Index>(array.end - array.begin);
  if (array.type != Access::Type::bf16) return device.download(start_of<std::byte>(array), size);
  const std::vector<Bf16> narrow = device.download(start_of<Bf16>(array), size / 2);
  const std::vector<float> wide(narrow.begin(), narrow.end());
  const auto bytes = std::as_bytes(std::span(wide));
  return {bytes.begin(), bytes.end()};
}

std::span<const float> as_floats(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

double root_mean_square(std::span<const float> values, std::span<const float> less = {}) {
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    squares += std::pow(values[i] - (less.empty() ? 0 : less[i]), 2);
  return std::sqrt(squares / static_cast<double>(values.size()));
}

}  // namespace

std::vector<double> StepGradients::errors() const {
  std::vector<double> all;
  double before = 0;
  for (const OfTensor& tensor : tensors) {
    // A bias before a softmax or a batch norm changes nothing, and its gradient is only what
    // rounding leaves. It is held to the size of its weight's.
    const double own = root_mean_square(tensor.expected), size = own < 1e-4 * before ? before : own;
    const double error = root_mean_square(tensor.actual, tensor.expected);
    all.push_back(error == 0 ? 0 : error / size);
    before = own;
  }
  return all;
}

std::string StepGradients::difference() const {
  const std::vector<double> all = errors();
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!(all[i] <= tolerance))
      return fmt::format("the gradient of {} is off by {:.2g}", tensors[i].name, all[i]);
  }
  return "";
}

StepGradients compare_steps(
    Device& device, Device& oracle,
    const std::function<std::shared_ptr<const Model>(Device&)>& first_step) {
  StepGradients result{
      {}, std::array{3e-4, 0.01, 0.05}[static_cast<int>(device.backend().precision())]};
  std::deque<std::vector<std::byte>> recorded;
  const auto record = [&](const AnyOperation& operation) {
    for (const Access::Bytes& array : operation.access.bytes())
      recorded.push_back(contents_of(device, array));
  };
  const auto follow = [&](const AnyOperation& operation) {
    for (const Access::Bytes& array : operation.access.bytes()) {
      const std::vector<std::byte> own = contents_of(oracle, array);
      if (recorded.empty() || recorded.front().size() != own.size())
        throw Error("the two steps part at {}", operation.name);
      if (array.written && array.type == Access::Type::fp32 && !operation.as<SeedCenters>()) {
        const double error = root_mean_square(as_floats(recorded.front()), as_floats(own));
        if (!(error <= result.tolerance * root_mean_square(as_floats(own))))
          throw Error("a result of {} is off by {:.2g}", operation.name,
                      error / root_mean_square(as_floats(own)));
      }
      oracle.upload<std::byte>(recorded.front(), start_of<std::byte>(array));
      recorded.pop_front();
    }
  };
  Device leader(std::make_unique<Watched>(device.backend(), record)),
      follower(std::make_unique<Watched>(oracle.backend(), follow));
  const std::shared_ptr<const Model> actual = first_step(leader), expected = first_step(follower);
  const std::vector<Parameter>& parameters = actual->network().parameters();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto gradient = [&](const Model& model) {
      return model.gradient().download(model.offset_of(model.parameters()[i]),
                                       parameters[i].shape.size());
    };
    if (parameters[i].trained_values() > 0)
      result.tensors.push_back({parameters[i].name, gradient(*actual), gradient(*expected)});
  }
  return result;
}

}  // namespace parsimony
