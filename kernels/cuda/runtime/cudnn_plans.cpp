#include "kernels/cuda/runtime/cudnn_plans.h"

#include <algorithm>
#include <array>
#include <memory>

namespace parsimony::cuda {
namespace {

// One of the graph API's descriptors. It keeps the descriptors that it names alive, and remembers
// its first failure, since "not supported" is an ordinary answer here.
class Part {
 public:
  explicit Part(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t handle = nullptr;
    note(cudnnBackendCreateDescriptor(type, &handle));
    handle_.reset(handle, cudnnBackendDestroyDescriptor);
  }

  template <class T>
  Part& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
            std::vector<T> values) {
    return note(cudnnBackendSetAttribute(get(), name, type, std::ssize(values), values.data()));
  }
  Part& numbers(cudnnBackendAttributeName_t name, std::vector<Index> values) {
    return set(name, CUDNN_TYPE_INT64, std::move(values));
  }
  Part& parts(cudnnBackendAttributeName_t name, const std::vector<Part>& others) {
    std::vector<cudnnBackendDescriptor_t> handles;
    for (const Part& other : others) {
      note(other.status_);
      handles.push_back(other.get());
      keep(other);
    }
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles);
  }
  Part& keep(const Part& other) {
    named_.push_back(std::make_shared<Part>(other));
    return *this;
  }
  Part finish() { return ok() ? note(cudnnBackendFinalize(get())) : *this; }

  template <class T>
  std::vector<T> read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                      std::vector<T> room) const {
    Index count = 0;
    if (!ok() || cudnnBackendGetAttribute(get(), name, type, std::ssize(room), &count,
                                          room.data()) != CUDNN_STATUS_SUCCESS)
      return {};
    room.resize(std::min(count, std::ssize(room)));
    return room;
  }
  std::vector<Part> read_parts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                               int most) const {
    std::vector<Part> found;
    std::vector<cudnnBackendDescriptor_t> handles(most);
    for (auto& handle : handles) handle = found.emplace_back(type).get();
    found.erase(found.begin() + std::ssize(read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles)),
                found.end());
    return found;
  }

  cudnnBackendDescriptor_t get() const { return handle_.get(); }
  bool ok() const { return status_ == CUDNN_STATUS_SUCCESS; }

 private:
  Part& note(cudnnStatus_t status) {
    if (ok()) status_ = status;
    return *this;
  }

  std::shared_ptr<void> handle_;
  std::vector<std::shared_ptr<Part>> named_;
  cudnnStatus_t status_ = CUDNN_STATUS_SUCCESS;
};

constexpr Index x_id = 1, weight_id = 2, y_id = 3, bias_id = 4, unstored_id = 5;

// The sum that a bias is added to is float32. The bias itself has the activations' type, since
// cuDNN's precompiled engines take no other.
Part nhwc(const ConvCall& call, Index id, Index n, Index h, Index w, Index c) {
  const cudnnDataType_t type = id == unstored_id ? CUDNN_DATA_FLOAT : data_type_of(call.element);
  return Part(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{type})
      .numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, {n, c, h, w})
      .numbers(CUDNN_ATTR_TENSOR_STRIDES, {h * w * c, 1, w * c, c})
      .numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN,
           std::vector<std::uint8_t>{static_cast<std::uint8_t>(id == unstored_id)})
      .finish();
}

Part output_of(const ConvCall& call, Index id) {
  const ConvShape& s = call.shape;
  return nhwc(call, id, s.batch, s.out_height(), s.out_width(), s.filters);
}

Part convolution_of(const ConvCall& call, const Part& y) {
  const ConvShape& s = call.shape;
  struct Names {
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t x, weight, y, geometry, alpha, beta;
  };
#define PARSIMONY_NAMES(operation, PASS, X, W, Y)                                              \
  Names {                                                                                      \
    operation, PASS##_##X, PASS##_##W, PASS##_##Y, PASS##_CONV_DESC, PASS##_ALPHA, PASS##_BETA \
  }
  const Names names =
      std::array{PARSIMONY_NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                 CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD, X, W, Y),
                 PARSIMONY_NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                 CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY),
                 PARSIMONY_NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                                 CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER, X, DW,
                                 DY)}[static_cast<int>(call.pass)];
#undef PARSIMONY_NAMES
  const Part geometry = Part(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
                                 std::vector{CUDNN_DATA_FLOAT})
                            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                                 std::vector{CUDNN_CROSS_CORRELATION})
                            .numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
                            .numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {s.pad, s.pad})
                            .numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {s.pad, s.pad})
                            .numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
                            .numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {s.stride, s.stride})
                            .finish();
  return Part(names.operation)
      .parts(names.x, {nhwc(call, x_id, s.batch, s.height, s.width, s.channels)})
      .parts(names.weight,
             {nhwc(call, weight_id, s.filters, s.kernel, s.kernel, s.group_channels())})
      .parts(names.y, {y})
      .parts(names.geometry, {geometry})
      .set(names.alpha, CUDNN_TYPE_FLOAT, std::vector{1.0F})
      .set(names.beta, CUDNN_TYPE_FLOAT, std::vector{0.0F})
      .finish();
}

std::vector<Part> operations_of(const ConvCall& call) {
  if (!call.bias) return {convolution_of(call, output_of(call, y_id))};
  const Part product = output_of(call, unstored_id);
  const Part add =
      Part(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE,
               std::vector{CUDNN_POINTWISE_ADD})
          .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, std::vector{CUDNN_DATA_FLOAT})
          .finish();
  return {convolution_of(call, product),
          Part(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
              .parts(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {add})
              .parts(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {product})
              .parts(CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                     {nhwc(call, bias_id, 1, 1, 1, call.shape.filters)})
              .parts(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {output_of(call, y_id)})
              .finish()};
}

bool is_acceptable(const Part& config, Precision precision) {
  const std::vector<Part> engines =
      config.read_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  return !engines.empty() &&
         std::ranges::none_of(
             engines[0].read(
                 CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                 std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT)),
             [&](cudnnBackendNumericalNote_t note) {
               return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
                      note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
                      note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
                      (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && precision == Precision::fp32);
             });
}

cudnnStatus_t execute(cudnnHandle_t handle, const Part& plan, const ConvCall& arrays,
                      void* scratch) {
  std::vector ids{x_id, weight_id, y_id};
  std::vector addresses{arrays.x, arrays.weight, arrays.y};
  if (arrays.bias) {
    ids.push_back(bias_id);
    addresses.push_back(arrays.bias);
  }
  const Part operands =
      Part(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, std::vector{scratch})
          .finish();
  return cudnnBackendExecute(handle, plan.get(), operands.get());
}

// The plan refers to the graph, which therefore has to live as long.
std::optional<ConvPlan> plan_of(cudnnHandle_t handle, const Part& graph, const Part& config) {
  const Part plan =
      Part(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
          .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
          .parts(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {config})
          .finish();
  const std::vector<Index> bytes =
      plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::vector<Index>(1));
  if (bytes.empty()) return std::nullopt;
  return ConvPlan{static_cast<std::size_t>(bytes[0]),
                  [handle, plan, graph](const ConvCall& call, void* scratch) {
                    return execute(handle, plan, call, scratch);
                  }};
}

// cuDNN's acceptable configurations for a finished graph, best first. Its usual heuristic may name
// only engines that are not deterministic, so its list of fallbacks follows. `unfinished_advice`
// makes a heuristic's descriptor.
std::vector<Part> configurations_of(const Part& graph, Precision precision,
                                    const std::function<Part()>& unfinished_advice) {
  constexpr int most_suggestions = 64;
  std::vector<Part> all;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    const Part advice =
        unfinished_advice()
            .parts(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
            .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, std::vector{mode})
            .finish();
    for (Part& config : advice.read_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                          CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, most_suggestions)) {
      if (is_acceptable(config, precision)) all.push_back(config.keep(advice));
    }
    if (!all.empty()) break;
  }
  return all;
}

Part new_advice() { return Part(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR); }

Part unfinished_graph_of(const ConvCall& call) {
  return Part(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_of(call));
}

}  // namespace

std::vector<ConvSuggestion> graph_suggestions(cudnnHandle_t handle, const ConvCall& call,
                                              Precision precision) {
  const Part graph =
      unfinished_graph_of(call)
          .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
          .finish();
  std::vector<ConvSuggestion> suggestions;
  for (const Part& config : configurations_of(graph, precision, new_advice)) {
    if (std::ssize(suggestions) < Cudnn::graph_ways)
      suggestions.emplace_back([handle, graph, config] { return plan_of(handle, graph, config); });
  }
  return suggestions;
}

std::optional<int> count_engines([[maybe_unused]] const std::string& card,
                                 [[maybe_unused]] const ConvCall& call,
                                 [[maybe_unused]] Precision precision) {
#if CUDNN_VERSION >= 90800
  const Part properties = Part(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                              .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                   std::vector(card.begin(), card.end()))
                              .finish();
  return std::ssize(configurations_of(unfinished_graph_of(call).finish(), precision, [&] {
    return Part(new_advice().parts(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, {properties}));
  }));
#else
  return std::nullopt;
#endif
}

}  // namespace parsimony::cuda
