#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace fracopt::app {

/// The weights of one optimizer setting on every seed. The rules work per element, so the seeds
/// can be the columns of one parameter without touching each other.
struct Estimates {
  Estimates(int64_t lags, int64_t seeds);

  /// Sets the gradient of `½ (y − φᵀθ)²` for a sample from `Samples::next`, and adds that loss.
  void observe(const double* sample);

  /// float64, lags by seeds.
  at::Tensor weights;
  std::vector<double> summed_loss;
  /// The largest size that any element of the gradient has had.
  std::vector<double> peak_gradient;

 private:
  std::vector<double> residuals_;
};

}  // namespace fracopt::app
