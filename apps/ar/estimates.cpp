#include "ar/estimates.h"

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

namespace fracopt::app {

Estimates::Estimates(int64_t lags, int64_t seeds)
    : weights(at::zeros({lags, seeds}, at::kDouble)),
      summed_loss(seeds),
      peak_gradient(seeds),
      residuals_(seeds) {
  weights.mutable_grad() = at::zeros({lags, seeds}, at::kDouble);
}

void Estimates::observe(const double* sample) {
  const size_t seeds = residuals_.size();
  const size_t elements = weights.numel();
  const double* lags = sample + seeds;
  const auto* theta = weights.const_data_ptr<double>();
  auto* gradient = weights.mutable_grad().mutable_data_ptr<double>();

  for (size_t s = 0; s < seeds; ++s) residuals_[s] = -sample[s];
  for (size_t row = 0; row < elements; row += seeds) {
    for (size_t s = 0; s < seeds; ++s) residuals_[s] += theta[row + s] * lags[row + s];
  }
  for (size_t s = 0; s < seeds; ++s) summed_loss[s] += residuals_[s] * residuals_[s] / 2;
  for (size_t row = 0; row < elements; row += seeds) {
    for (size_t s = 0; s < seeds; ++s) {
      const double element = residuals_[s] * lags[row + s];
      gradient[row + s] = element;
      peak_gradient[s] = std::max(peak_gradient[s], std::abs(element));
    }
  }
}

}  // namespace fracopt::app
