// What earlier releases offered and the engine no longer needs. This file stands in front of
// kernels/kept.h, and is installed in its place, so old programs find all this where it was.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "compat/names.h"
#include "compat/operation.h"

namespace parsimony {

// A program that was compiled without this file has other classes, and must fail to link.
class [[gnu::abi_tag("kept")]] Device;

class ClusterRegularizer;
class Model;
class Tape;
class Tensor;
struct TensorFile;
struct TrainingState;

std::unique_ptr<Communicator> join_team();

TensorFile make_checkpoint(const Model& model, const TrainingState& state,
                           const ClusterRegularizer* clustering);
void restore_checkpoint(Model& model, TrainingState& state, const ClusterRegularizer* clustering,
                        const TensorFile& file);

// Losses as terms, which leave their value at a device address.
namespace ops {
struct PoolGeometry;
struct RelaxedCluster;

void softmax_cross_entropy(Tape& tape, const Tensor& logits, const int* labels, float scale,
                           float* loss, float* accuracy);
void squared_error(Tape& tape, const Tensor& y, const Tensor& target, float scale, float* loss);
void decov(Tape& tape, const Tensor& h, float weight, float* loss);
void cluster(Tape& tape, const Tensor& y, const ClusterLoss& loss);
void run_cluster_loss(Tape& tape, const Tensor& y, ClusterLoss loss);
void relaxed_cluster(Tape& tape, const Tensor& y, const RelaxedCluster& loss);
Tensor term_as_tensor(Tape& tape, const Tensor& x,
                      const std::function<void(Tape&, const Tensor&, float* value)>& add_term);
Tensor pool(Tape& tape, const Tensor& x, PoolGeometry geometry,
            const std::optional<ClusterLoss>& clustering);
}  // namespace ops

[[noreturn]] void refuse_pending_loss();

// No loss waits on a tensor, so there is never one to take, and one that is left would be lost.
template <class Loss>
struct NoPendingLoss : std::optional<Loss> {
  NoPendingLoss& operator=(const std::optional<Loss>& loss) {
    if (loss) refuse_pending_loss();
    return *this;
  }
  Loss& emplace(const Loss& = {}) { refuse_pending_loss(); }
};

}  // namespace parsimony

#define PARSIMONY_KEPT(Name) PARSIMONY_KEPT_##Name

#define PARSIMONY_KEPT_AnyOperation                                \
  template <class... Ops>                                          \
  static AnyOperation of(const std::variant<Ops...>& one) {        \
    return std::visit([](const auto& op) { return of(op); }, one); \
  }

#define PARSIMONY_KEPT_Backend                          \
  virtual void dispatch(const AnyOperation& operation); \
  virtual void run(const Operation& operation);         \
                                                        \
 private:                                               \
  bool lacks_submit_ = false;

#define PARSIMONY_KEPT_Device void open_memory_to_host();

#define PARSIMONY_KEPT_Tensor NoPendingLoss<ClusterLoss>& pending_cluster_loss() const;

#define PARSIMONY_KEPT_Tape                                                                  \
  template <class Compute>                                                                   \
  void contribute_or_null(const Tensor& x, const Compute& compute) {                         \
    x&& x.needs_gradient() ? contribute(x, compute) : compute(static_cast<float*>(nullptr)); \
  }

#define PARSIMONY_KEPT_Clusters                                    \
  void regularize(Tape& tape, const Tensor& y, float* value,       \
                  std::optional<ClusterLoss>* for_pool = nullptr); \
  Tensor loss(Tape& tape, const Tensor& y);

#define PARSIMONY_KEPT_Regularizer \
  Regularizer() = default;         \
  virtual void attach(Tape& tape, int layer, const Tensor& y, std::optional<ClusterLoss>* for_pool);

#define PARSIMONY_KEPT_ClusterRegularizer                                                     \
  void attach(Tape& tape, int layer, const Tensor& y, std::optional<ClusterLoss>*) override { \
    add_terms(tape, layer, y);                                                                \
  }

#define PARSIMONY_KEPT_Pass              \
  struct Weights {                       \
    Tensor weight, bias;                 \
  };                                     \
  std::span<const Weights> weights = {}; \
  Tensor before_dropout = {};

#define PARSIMONY_KEPT_Call std::optional<ClusterLoss> clustering = std::nullopt;

#define PARSIMONY_KEPT_Network                                 \
  bool has_host_code() const;                                  \
  using Forward = std::function<Tensor(Pass&, const Tensor&)>; \
  Network& then(std::string description, Forward forward);     \
  struct Stage {                                               \
    std::string description;                                   \
    Shape output;                                              \
    int layer;                                                 \
    Forward forward;                                           \
  };                                                           \
  const std::vector<Stage>& stages() const;                    \
                                                               \
 private:                                                      \
  mutable std::vector<Stage> stages_;                          \
  mutable std::pair<std::size_t, std::size_t> stages_made_for_;

#define PARSIMONY_KEPT_Model                                \
  struct Offsets {                                          \
    Index weight, bias;                                     \
  };                                                        \
  const Offsets& offsets(int layer) const;                  \
                                                            \
 private:                                                   \
  struct ByLayer {                                          \
    std::vector<Offsets> offsets;                           \
    std::vector<Pass::Weights> weights;                     \
  };                                                        \
  const ByLayer& by_layer() const;                          \
  void fill_pass(const Node& node, const Call& call) const; \
  mutable ByLayer by_layer_;

#define PARSIMONY_KEPT_before_allocating \
  if (network_.has_host_code()) device.open_memory_to_host();

#define PARSIMONY_KEPT_before_a_node fill_pass(node, call);

#define PARSIMONY_KEPT_Trainer \
  Communicator& team() const { return world_; }
