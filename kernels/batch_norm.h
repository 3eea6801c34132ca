// Batch normalisation of rows x channels, with the add and the ReLU that follow it in a ResNet:
//
//   y = relu(weight * (x - mean) / sqrt(variance + epsilon) + bias + residual)
//
// Each direction is a sum over the rows and then a pass that writes. Between the two, several
// processes can share their sums.
#pragma once

#include <cmath>

#include "kernels/candidates.h"

namespace parsimony {

// moments = each channel's mean, then its sum of squared deviations, then the number of rows.
template <class T>
struct ChannelMomentsOf {
  int rows, channels;
  const T* x;
  float* moments;

  PARSIMONY_HD static int size(int channels) { return 2 * channels + 1; }
  // From the sums of x - pivot and of its square. A pivot among the values avoids cancellation.
  PARSIMONY_HD void finish(int c, double pivot, double sum, double squares) const {
    const double deviations = squares - sum * sum / rows;
    moments[c] = static_cast<float>(pivot + sum / rows);
    moments[channels + c] = static_cast<float>(deviations < 0 ? 0 : deviations);
    if (c == 0) moments[2 * Index{channels}] = static_cast<float>(rows);
  }

  Access access() const {
    return Access().reads(x, Index{rows} * channels).writes(moments, size(channels));
  }
};
PARSIMONY_TYPED_KERNELS(ChannelMoments)
PARSIMONY_TYPED_TRIAL(ChannelMoments)
PARSIMONY_CUDA_CANDIDATES(ChannelMoments)

struct ChannelStatistics {
  float mean, variance, count;
  float inverse_deviation = 0, slope = 0;  // y = slope * (x - mean) + bias
};

// What both directions know of the layer.
template <class T>
struct NormalizationOf {
  int rows, channels;
  const T* x;
  const float *weight, *bias;
  float *running_mean, *running_variance;
  const float* moments =
      nullptr;  // one set for each of `parts` of the batch; null: use the running ones
  int parts = 1;
  bool relu = false;
  float epsilon = 1e-5F;

  using Channel = ChannelStatistics;

  PARSIMONY_HD Channel channel(int c) const {
    Channel of = moments ? Channel{0, 0, 0} : Channel{running_mean[c], running_variance[c], 1};
    for (int part = 0; moments && part < parts; ++part) {  // Chan's formula
      const float* const more = moments + Index{part} * ChannelMoments::size(channels);
      const float count = more[2 * Index{channels}], step = more[c] - of.mean,
                  share = count / (of.count + count);
      of = {of.mean + share * step,
            of.variance + more[channels + c] + step * step * share * of.count, of.count + count};
    }
    of.variance /= of.count;
    of.inverse_deviation = 1 / sqrtf(of.variance + epsilon);
    of.slope = weight[c] * of.inverse_deviation;
    return of;
  }
  Index size() const { return Index{rows} * channels; }

  Access access() const {
    return Access()
        .reads(x, size())
        .reads(weight, channels)
        .reads(bias, channels)
        .reads(moments, Index{parts} * ChannelMoments::size(channels))
        .reads(running_mean, moments ? 0 : channels)
        .reads(running_variance, moments ? 0 : channels);
  }
};
using Normalization = NormalizationOf<float>;

// With moments, it also moves the running statistics towards them, the variance unbiased.
template <class T>
struct NormalizeOf {
  NormalizationOf<T> of;
  const T* residual;  // may be null
  T* y;
  float momentum = 0.1F;

  PARSIMONY_HD void update_running(int c, const ChannelStatistics& batch) const {
    const float unbiased = batch.variance * batch.count / (batch.count > 1 ? batch.count - 1 : 1);
    of.running_mean[c] += momentum * (batch.mean - of.running_mean[c]);
    of.running_variance[c] += momentum * (unbiased - of.running_variance[c]);
  }

  Access access() const {
    const int updated = of.moments ? of.channels : 0;
    return of.access()
        .reads(residual, of.size())
        .writes(y, of.size())
        .writes(of.running_mean, updated)
        .writes(of.running_variance, updated);
  }
};
PARSIMONY_TYPED_KERNELS(Normalize)
PARSIMONY_TYPED_TRIAL(Normalize)
PARSIMONY_CUDA_CANDIDATES(Normalize)

// With g = dy where the ReLU passed: dbias = sum g, and dweight = sum g (x - mean) / deviation.
// Without a residual x alone tells where it passed, and y should be null.
template <class T>
struct NormalizeSumsOf {
  NormalizationOf<T> of;
  const T *y, *dy;
  float *dweight, *dbias;

  Access access() const {
    return of.access()
        .reads(y, of.size())
        .reads(dy, of.size())
        .writes(dweight, of.channels)
        .writes(dbias, of.channels);
  }
};
PARSIMONY_TYPED_KERNELS(NormalizeSums)
PARSIMONY_TYPED_TRIAL(NormalizeSums)
PARSIMONY_CUDA_CANDIDATES(NormalizeSums)

// dresidual = g, and dx = slope * (g - (dbias + dweight (x - mean) / deviation) / count), with the
// whole batch's sums. Running statistics do not depend on x, so with them dx = slope * g. Either
// output may be null.
template <class T>
struct NormalizeBackwardOf {
  NormalizationOf<T> of;
  const T *y, *dy;
  const float *dweight, *dbias;
  T *dx, *dresidual;

  // dx = slope * g - offset - tilt * (x - mean).
  struct Correction {
    float offset = 0, tilt = 0;
  };
  PARSIMONY_HD Correction correction(int c, const ChannelStatistics& batch) const {
    if (!of.moments) return {};
    const float share = batch.slope / batch.count;
    return {share * dbias[c], share * dweight[c] * batch.inverse_deviation};
  }

  Access access() const {
    return of.access()
        .reads(y, of.size())
        .reads(dy, of.size())
        .reads(dweight, of.channels)
        .reads(dbias, of.channels)
        .writes(dx, of.size())
        .writes(dresidual, of.size());
  }
};
PARSIMONY_TYPED_KERNELS(NormalizeBackward)
PARSIMONY_TYPED_TRIAL(NormalizeBackward)
PARSIMONY_CUDA_CANDIDATES(NormalizeBackward)

}  // namespace parsimony
