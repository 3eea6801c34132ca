#include "kernels/cuda/cudnn.h"

#include <array>
#include <map>
#include <set>
#include <span>
#include <stdexcept>

#include "kernels/cuda/context.h"
#include "kernels/cuda/runtime/cudnn_plans.h"

namespace parsimony::cuda {
namespace {

void require(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cuDNN: ") + cudnnGetErrorString(status));
}

template <class Handle, auto Create, auto Destroy>
class Descriptor {
 public:
  Descriptor() {
    Handle handle = nullptr;
    require(Create(&handle));
    handle_.reset(handle);
  }
  operator Handle() const { return handle_.get(); }

 private:
  Owned<Handle, Destroy> handle_;
};

struct TensorDescriptor : Descriptor<cudnnTensorDescriptor_t, cudnnCreateTensorDescriptor,
                                     cudnnDestroyTensorDescriptor> {
  TensorDescriptor(int n, int h, int w, int c) {
    require(cudnnSetTensor4dDescriptor(*this, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, n, c, h, w));
  }
};

constexpr float one = 1, zero = 0;

constexpr std::size_t most_scratch_bytes = std::size_t{1} << 30;

// The legacy API's deterministic algorithms. suggest(room, &count, results) lists them, best first,
// and measure(algorithm, &bytes) also rejects those that need a lower precision than is allowed.
template <class Result, class Suggest, class Measure, class Run>
std::vector<ConvPlan> legacy_plans(const Suggest& suggest, const Measure& measure, const Run& run) {
  std::array<Result, 16> results{};
  int count = 0;
  if (suggest(static_cast<int>(results.size()), &count, results.data()) != CUDNN_STATUS_SUCCESS)
    return {};
  std::vector<ConvPlan> plans;
  std::set<int> seen;  // an algorithm is listed once for each kind of arithmetic
  for (const Result& result : std::span(results.data(), count)) {
    std::size_t bytes = 0;
    if (result.status != CUDNN_STATUS_SUCCESS || result.determinism != CUDNN_DETERMINISTIC ||
        !seen.insert(result.algo).second || measure(result.algo, &bytes) != CUDNN_STATUS_SUCCESS ||
        bytes > most_scratch_bytes)
      continue;
    plans.push_back({bytes, [=](const ConvCall& call, void* scratch) {
                       return run(call, result.algo, scratch, bytes);
                     }});
  }
  return plans;
}

struct Convolution {
  TensorDescriptor x, y, bias;
  Descriptor<cudnnFilterDescriptor_t, cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor>
      weight;
  Descriptor<cudnnConvolutionDescriptor_t, cudnnCreateConvolutionDescriptor,
             cudnnDestroyConvolutionDescriptor>
      conv;

  Convolution(const ConvShape& s, Precision precision)
      : x(s.batch, s.height, s.width, s.channels),
        y(s.batch, s.out_height(), s.out_width(), s.filters),
        bias(1, 1, 1, s.filters) {
    require(cudnnSetFilter4dDescriptor(weight, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, s.filters,
                                       s.group_channels(), s.kernel, s.kernel));
    require(cudnnSetConvolution2dDescriptor(conv, s.pad, s.pad, s.stride, s.stride, 1, 1,
                                            CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    require(cudnnSetConvolutionGroupCount(conv, s.groups));
    require(cudnnSetConvolutionMathType(
        conv, precision == Precision::tf32 ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
  }

  std::vector<ConvPlan> legacy(cudnnHandle_t handle, ConvPass pass) const {
    if (pass == ConvPass::forward) {
      return legacy_plans<cudnnConvolutionFwdAlgoPerf_t>(
          [&](auto... rest) {
            return cudnnGetConvolutionForwardAlgorithm_v7(handle, x, weight, conv, y, rest...);
          },
          [&](auto... rest) {
            return cudnnGetConvolutionForwardWorkspaceSize(handle, x, weight, conv, y, rest...);
          },
          [this, handle](const ConvCall& a, auto... how) {
            auto* const out = const_cast<void*>(a.y);
            require(cudnnConvolutionForward(handle, &one, x, a.x, weight, a.weight, conv, how...,
                                            &zero, y, out));
            return a.bias ? cudnnAddTensor(handle, &one, bias, a.bias, &one, y, out)
                          : CUDNN_STATUS_SUCCESS;
          });
    }
    if (pass == ConvPass::input_gradient) {
      return legacy_plans<cudnnConvolutionBwdDataAlgoPerf_t>(
          [&](auto... rest) {
            return cudnnGetConvolutionBackwardDataAlgorithm_v7(handle, weight, y, conv, x, rest...);
          },
          [&](auto... rest) {
            return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, weight, y, conv, x,
                                                                rest...);
          },
          [this, handle](const ConvCall& a, auto... how) {
            return cudnnConvolutionBackwardData(handle, &one, weight, a.weight, y, a.y, conv,
                                                how..., &zero, x, const_cast<void*>(a.x));
          });
    }
    return legacy_plans<cudnnConvolutionBwdFilterAlgoPerf_t>(
        [&](auto... rest) {
          return cudnnGetConvolutionBackwardFilterAlgorithm_v7(handle, x, y, conv, weight, rest...);
        },
        [&](auto... rest) {
          return cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, x, y, conv, weight,
                                                                rest...);
        },
        [this, handle](const ConvCall& a, auto... how) {
          return cudnnConvolutionBackwardFilter(handle, &one, x, a.x, y, a.y, conv, how..., &zero,
                                                weight, const_cast<void*>(a.weight));
        });
  }
};

struct Pool {
  TensorDescriptor x, y;
  Descriptor<cudnnPoolingDescriptor_t, cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor>
      pool;

  // cuDNN takes the number of windows from y, which gives ceil mode.
  explicit Pool(const PoolShape& s)
      : x(s.batch, s.height, s.width, s.channels),
        y(s.batch, s.out_height(), s.out_width(), s.channels) {
    require(cudnnSetPooling2dDescriptor(
        pool,
        s.kind == Pooling::max ? CUDNN_POOLING_MAX : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
        CUDNN_PROPAGATE_NAN, s.window, s.window, s.pad, s.pad, s.stride, s.stride));
  }
};

// The ways to run one pass of one shape, each prepared when it is first asked for.
class Ways {
 public:
  Ways(cudnnHandle_t handle, const ConvCall& call, Precision precision)
      : convolution_(call.shape, precision),
        suggestions_(graph_suggestions(handle, call, precision)),
        legacy_(call.element == Element::fp32 ? convolution_.legacy(handle, call.pass)
                                              : std::vector<ConvPlan>{}) {}

  // Null if there is no such way.
  const ConvPlan* plan(int way) {
    if (const int i = way - Cudnn::graph_ways; i >= 0)
      return i < std::ssize(legacy_) ? &legacy_[i] : nullptr;
    if (way >= std::ssize(suggestions_)) return nullptr;
    if (!made_.contains(way)) {
      const auto turn = exclude_captures();
      made_[way] = suggestions_[way]();
    }
    const std::optional<ConvPlan>& made = made_[way];
    return made && made->scratch_bytes <= most_scratch_bytes ? &*made : nullptr;
  }

 private:
  Convolution convolution_;
  std::vector<ConvSuggestion> suggestions_;
  std::vector<ConvPlan> legacy_;
  std::map<int, std::optional<ConvPlan>> made_;
};

class CudnnLibrary final : public Cudnn {
 public:
  explicit CudnnLibrary(Context& context) : context_(context) {
    require(cudnnSetStream(handle_, context.stream()));
  }

  bool has_way(const ConvCall& call, int way) override {
    const auto aligned = [](const void* array) {
      return reinterpret_cast<std::uintptr_t>(array) % 16 == 0;
    };
    return (way >= graph_ways ||
            std::ranges::all_of(std::array{call.x, call.weight, call.y, call.bias}, aligned)) &&
           ways_for(call).plan(way) != nullptr;
  }

  void run(const ConvCall& call, int way) override {
    const ConvPlan& plan = *ways_for(call).plan(way);
    // The handle has memory of its own, so its calls take turns.
    if (context_.claim) context_.claim(Access().writes(this));
    const Scratch<char> scratch(context_.workspace(), static_cast<Index>(plan.scratch_bytes));
    if (call.element == Element::bf16) return run_in_bf16(plan, call, scratch.data());
    launched(plan.run(call, scratch.data()));
    // cuDNN's own bias gradient can take longer than the weight's.
    if (call.dbias)
      cuda::run(context_, ColumnSum{call.shape.output_pixels(), call.shape.filters,
                                    static_cast<const float*>(call.y), call.dbias});
  }

  void run(const ConvForward& op) override { run_first_way(ConvCall::of(op)); }
  void run(const ConvInputGradient& op) override { run_first_way(ConvCall::of(op)); }
  void run(const ConvWeightGradient& op) override { run_first_way(ConvCall::of(op)); }

  void run(const PoolForward& op) override {
    const Pool p(op.shape);
    launched(cudnnPoolingForward(handle_, p.pool, &one, p.x, op.x, &zero, p.y, op.y));
  }

  void run(const PoolBackward& op) override {
    const Pool p(op.shape);
    launched(cudnnPoolingBackward(handle_, p.pool, &one, p.y, op.y, p.y, op.dy, p.x, op.x, &zero,
                                  p.x, op.dx));
  }

 private:
  // cuDNN's weights, their gradient and the bias have the activations' type.
  void run_in_bf16(const ConvPlan& plan, ConvCall call, void* scratch) {
    const ConvShape& s = call.shape;
    const Scratch<Bf16> rounded(context_.workspace(), s.weight_size());
    auto* const weight =
        static_cast<float*>(const_cast<void*>(std::exchange(call.weight, rounded.data())));
    const bool is_result = call.pass == ConvPass::weight_gradient;
    if (!is_result)
      cuda::run(context_, Narrow{.count = s.weight_size(), .x = weight, .y = rounded.data()});
    const Scratch<Bf16> bias(context_.workspace(), s.filters);
    if (call.bias) {
      const auto* const wide = static_cast<const float*>(std::exchange(call.bias, bias.data()));
      cuda::run(context_, Narrow{.count = s.filters, .x = wide, .y = bias.data()});
    }
    launched(plan.run(call, scratch));
    if (is_result)
      cuda::run(context_, Widen{.count = s.weight_size(), .x = rounded.data(), .y = weight});
    if (call.dbias)
      cuda::run(context_, ColumnSumOf<Bf16>{s.output_pixels(), s.filters,
                                            static_cast<const Bf16*>(call.y), call.dbias});
  }

  Ways& ways_for(const ConvCall& call) {
    const ConvShape& s = call.shape;
    const std::array key{s.batch,           s.height,
                         s.width,           s.channels,
                         s.filters,         s.kernel,
                         s.stride,          s.pad,
                         s.groups,          static_cast<int>(call.pass),
                         call.bias ? 1 : 0, static_cast<int>(call.element)};
    if (const auto known = ways_.find(key); known != ways_.end()) return known->second;
    const auto turn = exclude_captures();
    return ways_
        .try_emplace(key, handle_, call,
                     call.element == Element::bf16 ? Precision::bf16 : context_.precision())
        .first->second;
  }

  void run_first_way(const ConvCall& call) {
    for (int way = 0; way < ways; ++way) {
      if (has_way(call, way)) return run(call, way);
    }
    throw std::runtime_error("cuDNN has no deterministic algorithm for this convolution");
  }

  void launched(cudnnStatus_t status) {
    require(status);
    context_.count_launch();
  }

  Context& context_;
  Descriptor<cudnnHandle_t, cudnnCreate, cudnnDestroy> handle_;
  std::map<std::array<int, 12>, Ways> ways_;
};

}  // namespace

std::unique_ptr<Cudnn> open_cudnn(Context& context) {
  const auto turn = exclude_captures();
  return std::make_unique<CudnnLibrary>(context);
}

std::size_t cudnn_version() { return cudnnGetVersion(); }

}  // namespace parsimony::cuda
