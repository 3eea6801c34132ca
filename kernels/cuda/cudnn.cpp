#include "kernels/cuda/cudnn.h"

#include <array>
#include <cmath>
#include <map>
#include <span>
#include <stdexcept>

#include "kernels/cuda/cudnn_plans.h"
#include "kernels/cuda/timing.h"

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

// The legacy API's best algorithm. find(room, &count, results) times and sorts them, and
// measure(algorithm, &bytes) also rejects those that need a lower precision than is allowed.
template <class Result, class Find, class Measure, class Run>
ConvPlan legacy_plan(const Find& find, const Measure& measure, const Run& run) {
  std::array<Result, 16> results{};
  int count = 0;
  require(find(static_cast<int>(results.size()), &count, results.data()));
  for (const Result& result : std::span(results.data(), count)) {
    std::size_t bytes = 0;
    if (result.status != CUDNN_STATUS_SUCCESS ||
        measure(result.algo, &bytes) != CUDNN_STATUS_SUCCESS)
      continue;
    return {bytes, [=](const ConvArrays& arrays, void* scratch) {
              return run(arrays, result.algo, scratch, bytes);
            }};
  }
  throw std::runtime_error("cuDNN has no algorithm for this convolution");
}

struct Convolution {
  TensorDescriptor x, y, bias;
  Descriptor<cudnnFilterDescriptor_t, cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor>
      weight;
  Descriptor<cudnnConvolutionDescriptor_t, cudnnCreateConvolutionDescriptor,
             cudnnDestroyConvolutionDescriptor>
      conv;
  std::map<std::pair<ConvPass, bool>, ConvPlan> fastest;  // without and with a bias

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

  ConvPlan legacy(cudnnHandle_t handle, ConvPass pass) const {
    if (pass == ConvPass::forward) {
      return legacy_plan<cudnnConvolutionFwdAlgoPerf_t>(
          [&](auto... rest) {
            return cudnnFindConvolutionForwardAlgorithm(handle, x, weight, conv, y, rest...);
          },
          [&](auto... rest) {
            return cudnnGetConvolutionForwardWorkspaceSize(handle, x, weight, conv, y, rest...);
          },
          [this, handle](const ConvArrays& a, auto... how) {
            auto* const out = const_cast<float*>(a.y);
            require(cudnnConvolutionForward(handle, &one, x, a.x, weight, a.weight, conv, how...,
                                            &zero, y, out));
            return a.bias ? cudnnAddTensor(handle, &one, bias, a.bias, &one, y, out)
                          : CUDNN_STATUS_SUCCESS;
          });
    }
    if (pass == ConvPass::input_gradient) {
      return legacy_plan<cudnnConvolutionBwdDataAlgoPerf_t>(
          [&](auto... rest) {
            return cudnnFindConvolutionBackwardDataAlgorithm(handle, weight, y, conv, x, rest...);
          },
          [&](auto... rest) {
            return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, weight, y, conv, x,
                                                                rest...);
          },
          [this, handle](const ConvArrays& a, auto... how) {
            return cudnnConvolutionBackwardData(handle, &one, weight, a.weight, y, a.y, conv,
                                                how..., &zero, x, const_cast<float*>(a.x));
          });
    }
    return legacy_plan<cudnnConvolutionBwdFilterAlgoPerf_t>(
        [&](auto... rest) {
          return cudnnFindConvolutionBackwardFilterAlgorithm(handle, x, y, conv, weight, rest...);
        },
        [&](auto... rest) {
          return cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, x, y, conv, weight,
                                                                rest...);
        },
        [this, handle](const ConvArrays& a, auto... how) {
          return cudnnConvolutionBackwardFilter(handle, &one, x, a.x, y, a.y, conv, how..., &zero,
                                                weight, const_cast<float*>(a.weight));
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

class CudnnLibrary final : public Cudnn {
 public:
  explicit CudnnLibrary(Context& context) : context_(context) {
    require(cudnnSetStream(handle_, context.stream()));
  }

  void run(const ConvForward& op) override {
    convolve(op.shape, ConvPass::forward, {op.x, op.weight, op.y, op.bias});
  }

  void run(const ConvInputGradient& op) override {
    convolve(op.shape, ConvPass::input_gradient, {op.dx, op.weight, op.dy});
  }

  // cuDNN's own bias gradient can take longer than the weight's, so the peer gets ours.
  void run(const ConvWeightGradient& op) override {
    const ConvShape& s = op.shape;
    convolve(s, ConvPass::weight_gradient, {op.x, op.dweight, op.dy});
    if (op.dbias)
      cuda::run(context_, ColumnSum{static_cast<int>(s.output_size() / s.filters), s.filters, op.dy,
                                    op.dbias});
  }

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
  void convolve(const ConvShape& s, ConvPass pass, const ConvArrays& arrays) {
    const std::array key{s.batch,  s.height, s.width, s.channels, s.filters,
                         s.kernel, s.stride, s.pad,   s.groups};
    Convolution& c = convolutions_.try_emplace(key, s, context_.precision()).first->second;
    ConvPlan& plan = c.fastest[{pass, arrays.bias != nullptr}];
    if (!plan.run) {
      std::vector<ConvPlan> plans =
          graph_plans(handle_, s, pass, arrays.bias != nullptr, context_.precision());
      plans.push_back(c.legacy(handle_, pass));
      plan = fastest_of(plans, arrays);
    }
    // The handle has memory of its own, so its calls take turns.
    if (context_.claim) context_.claim(Access().writes(this));
    const Scratch<char> scratch(context_.workspace(), static_cast<Index>(plan.scratch_bytes));
    launched(plan.run(arrays, scratch.data()));
  }

  // A later plan must win by 3%, so that noise does not change the choice between processes.
  ConvPlan fastest_of(const std::vector<ConvPlan>& plans, const ConvArrays& arrays) {
    const ConvPlan* best = &plans.back();
    double least = INFINITY;
    for (const ConvPlan& plan : plans) {
      if (const double seconds = best_time(plan, arrays); seconds < 0.97 * least) {
        best = &plan;
        least = seconds;
      }
    }
    return *best;
  }

  double best_time(const ConvPlan& plan, const ConvArrays& arrays) {
    double least = INFINITY;
    if (plan.scratch_bytes > std::size_t{1} << 30) return least;
    const Owned<void*, release_device> scratch(allocate_device(plan.scratch_bytes));
    if (plan.run(arrays, scratch.get()) != CUDNN_STATUS_SUCCESS) return least;
    for (int round = 0; round < 5; ++round) {
      least = std::min(least, seconds_on(context_.stream(), [&] {
                         for (int i = 0; i < 4; ++i) require(plan.run(arrays, scratch.get()));
                       }));
    }
    return least;
  }

  void launched(cudnnStatus_t status) {
    require(status);
    context_.count_launch();
  }

  Context& context_;
  Descriptor<cudnnHandle_t, cudnnCreate, cudnnDestroy> handle_;
  std::map<std::array<int, 9>, Convolution> convolutions_;
};

}  // namespace

std::unique_ptr<Cudnn> open_cudnn(Context& context) {
  return std::make_unique<CudnnLibrary>(context);
}

}  // namespace parsimony::cuda
