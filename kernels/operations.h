// The built-in operations.
#pragma once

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
