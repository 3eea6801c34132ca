// The built-in operations.
#pragma once

#include <variant>

#include "kernels/arithmetic.h"
#include "kernels/batch.h"
#include "kernels/batch_norm.h"
#include "kernels/cluster.h"
#include "kernels/conv.h"
#include "kernels/dense.h"
#include "kernels/elementwise.h"
#include "kernels/loss.h"
#include "kernels/lrn.h"
#include "kernels/optimizer.h"
#include "kernels/pool.h"
#include "kernels/seeding.h"
#include "kernels/soft.h"

namespace parsimony {

// The operations of the paper's networks, for code that wants to tell them apart. No operation has
// to be listed here: Device::run takes them all.
using Operation =
    std::variant<GatherBatch, ConvForward, ConvInputGradient, ConvWeightGradient, Matmul, ColumnSum,
                 ScaleRows, Transpose, PoolForward, PoolBackward, Activate, ActivateBackward,
                 Dropout, Scale, LrnForward, LrnBackward, SoftmaxCrossEntropy, SquaredError, DeCov,
                 Assign, UpdateCenters, ClusterPenalty, ClusterLoss, NearestDistance, DrawRow,
                 CopyRow, SoftAssign, SoftAssignBackward, SoftUpdate, SoftUpdateBackward, SgdStep,
                 FinishStep>;

}  // namespace parsimony
