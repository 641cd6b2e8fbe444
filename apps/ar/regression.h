#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace fracopt::app {

/// A series as a least-squares problem: predict each value from those before it, with the mean
/// removed and no intercept. All tensors are float64.
struct Regression {
  /// One sample a row: the target, then its lags. Their size is bounded, whatever the series.
  at::Tensor rows;
  /// Turns weights on the rows' lags into the series' coefficients.
  at::Tensor to_coefficients;
  /// The least-squares solution, as weights on the rows' lags.
  at::Tensor solution;
  /// The largest variance that one sample's noise gives a coefficient.
  double sensitivity = 0;
};

/// Refuses a series that cannot determine `lags` coefficients.
Regression make_regression(std::vector<double> series, int64_t lags, bool whiten);

}  // namespace fracopt::app
