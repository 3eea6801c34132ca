#include "kernels/cuda/cudnn.h"

#include <cudnn.h>

#include <array>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>

#include "kernels/cuda/context.h"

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

template <class Algorithm>
struct Choice {
  Algorithm algorithm;
  std::size_t bytes;
};

// find(room, &count, results) times the algorithms and sorts them. measure(algorithm, &bytes)
// also rejects those that need a lower precision than the convolution allows.
template <class Result, class Find, class Measure>
auto fastest(const Find& find, const Measure& measure) {
  std::array<Result, 16> results{};
  int count = 0;
  require(find(static_cast<int>(results.size()), &count, results.data()));
  for (const Result& result : std::span(results.data(), count)) {
    std::size_t bytes = 0;
    if (result.status == CUDNN_STATUS_SUCCESS &&
        measure(result.algo, &bytes) == CUDNN_STATUS_SUCCESS)
      return Choice<decltype(result.algo)>{result.algo, bytes};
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
  std::optional<Choice<cudnnConvolutionFwdAlgo_t>> forward;
  std::optional<Choice<cudnnConvolutionBwdDataAlgo_t>> input_gradient;
  std::optional<Choice<cudnnConvolutionBwdFilterAlgo_t>> weight_gradient;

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
        CUDNN_PROPAGATE_NAN, s.window, s.window, 0, 0, s.stride, s.stride));
  }
};

class CudnnLibrary final : public Cudnn {
 public:
  explicit CudnnLibrary(Context& context) : context_(context) {
    require(cudnnSetStream(handle_, context.stream()));
  }

  void run(const ConvForward& op) override {
    Convolution& c = describe(op.shape);
    if (!c.forward) {
      c.forward = fastest<cudnnConvolutionFwdAlgoPerf_t>(
          [&](auto... rest) {
            return cudnnFindConvolutionForwardAlgorithm(handle_, c.x, c.weight, c.conv, c.y,
                                                        rest...);
          },
          [&](auto... rest) {
            return cudnnGetConvolutionForwardWorkspaceSize(handle_, c.x, c.weight, c.conv, c.y,
                                                           rest...);
          });
    }
    const auto [algorithm, bytes] = *c.forward;
    const Scratch<char> scratch(context_.workspace(), static_cast<Index>(bytes));
    launched(cudnnConvolutionForward(handle_, &one, c.x, op.x, c.weight, op.weight, c.conv,
                                     algorithm, scratch.data(), bytes, &zero, c.y, op.y));
    launched(cudnnAddTensor(handle_, &one, c.bias, op.bias, &one, c.y, op.y));
  }

  void run(const ConvInputGradient& op) override {
    Convolution& c = describe(op.shape);
    if (!c.input_gradient) {
      c.input_gradient = fastest<cudnnConvolutionBwdDataAlgoPerf_t>(
          [&](auto... rest) {
            return cudnnFindConvolutionBackwardDataAlgorithm(handle_, c.weight, c.y, c.conv, c.x,
                                                             rest...);
          },
          [&](auto... rest) {
            return cudnnGetConvolutionBackwardDataWorkspaceSize(handle_, c.weight, c.y, c.conv, c.x,
                                                                rest...);
          });
    }
    const auto [algorithm, bytes] = *c.input_gradient;
    const Scratch<char> scratch(context_.workspace(), static_cast<Index>(bytes));
    launched(cudnnConvolutionBackwardData(handle_, &one, c.weight, op.weight, c.y, op.dy, c.conv,
                                          algorithm, scratch.data(), bytes, &zero, c.x, op.dx));
  }

  void run(const ConvWeightGradient& op) override {
    Convolution& c = describe(op.shape);
    if (!c.weight_gradient) {
      c.weight_gradient = fastest<cudnnConvolutionBwdFilterAlgoPerf_t>(
          [&](auto... rest) {
            return cudnnFindConvolutionBackwardFilterAlgorithm(handle_, c.x, c.y, c.conv, c.weight,
                                                               rest...);
          },
          [&](auto... rest) {
            return cudnnGetConvolutionBackwardFilterWorkspaceSize(handle_, c.x, c.y, c.conv,
                                                                  c.weight, rest...);
          });
    }
    const auto [algorithm, bytes] = *c.weight_gradient;
    const Scratch<char> scratch(context_.workspace(), static_cast<Index>(bytes));
    launched(cudnnConvolutionBackwardFilter(handle_, &one, c.x, op.x, c.y, op.dy, c.conv, algorithm,
                                            scratch.data(), bytes, &zero, c.weight, op.dweight));
    launched(cudnnConvolutionBackwardBias(handle_, &one, c.y, op.dy, &zero, c.bias, op.dbias));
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
  static constexpr float one = 1, zero = 0;

  Convolution& describe(const ConvShape& s) {
    const std::array key{s.batch,  s.height, s.width, s.channels, s.filters,
                         s.kernel, s.stride, s.pad,   s.groups};
    return convolutions_.try_emplace(key, s, context_.precision()).first->second;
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
