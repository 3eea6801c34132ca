// The closed list of operations that earlier releases passed to a back end.
#pragma once

#include <optional>
#include <variant>

namespace parsimony {

template <class>
struct ConvForwardOf;
template <class>
struct ConvInputGradientOf;
template <class>
struct ConvWeightGradientOf;
template <class>
struct ColumnSumOf;
template <class>
struct PoolForwardOf;
template <class>
struct PoolBackwardOf;
template <class>
struct ActivateOf;
template <class>
struct ActivateBackwardOf;
template <class>
struct DropoutOf;
template <class>
struct LrnForwardOf;
template <class>
struct LrnBackwardOf;
template <class>
struct AssignOf;
template <class>
struct UpdateCentersOf;
template <class>
struct ClusterPenaltyOf;
template <class>
struct ClusterLossOf;
template <class, class>
struct ScaleOf;
using ClusterLoss = ClusterLossOf<float>;

using Operation =
    std::variant<struct GatherBatch, ConvForwardOf<float>, ConvInputGradientOf<float>,
                 ConvWeightGradientOf<float>, struct Matmul, ColumnSumOf<float>, struct ScaleRows,
                 struct Transpose, PoolForwardOf<float>, PoolBackwardOf<float>, ActivateOf<float>,
                 ActivateBackwardOf<float>, DropoutOf<float>, ScaleOf<float, float>,
                 LrnForwardOf<float>, LrnBackwardOf<float>, struct SoftmaxCrossEntropy,
                 struct SquaredError, struct DeCov, AssignOf<float>, UpdateCentersOf<float>,
                 ClusterPenaltyOf<float>, ClusterLossOf<float>, struct NearestDistance,
                 struct DrawRow, struct CopyRow, struct SoftAssign, struct SoftAssignBackward,
                 struct SoftUpdate, struct SoftUpdateBackward, struct SgdStep, struct FinishStep>;

// Nothing for an operation that is not in the list.
std::optional<Operation> as_variant(const struct AnyOperation& operation);

}  // namespace parsimony
