// The closed list of operations that earlier releases passed to a back end.
#pragma once

#include <optional>
#include <variant>

namespace parsimony {

using Operation =
    std::variant<struct GatherBatch, struct ConvForward, struct ConvInputGradient,
                 struct ConvWeightGradient, struct Matmul, struct ColumnSum, struct ScaleRows,
                 struct Transpose, struct PoolForward, struct PoolBackward, struct Activate,
                 struct ActivateBackward, struct Dropout, struct Scale, struct LrnForward,
                 struct LrnBackward, struct SoftmaxCrossEntropy, struct SquaredError, struct DeCov,
                 struct Assign, struct UpdateCenters, struct ClusterPenalty, struct ClusterLoss,
                 struct NearestDistance, struct DrawRow, struct CopyRow, struct SoftAssign,
                 struct SoftAssignBackward, struct SoftUpdate, struct SoftUpdateBackward,
                 struct SgdStep, struct FinishStep>;

// Nothing for an operation that is not in the list.
std::optional<Operation> as_variant(const struct AnyOperation& operation);

}  // namespace parsimony
