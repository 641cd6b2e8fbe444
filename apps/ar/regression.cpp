#include "ar/regression.h"

#include <ATen/ops/eye.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linalg_eigvalsh.h>

#include <algorithm>
#include <cmath>

namespace fracopt::app {
namespace {

constexpr int64_t kMaxCells = 200'000'000;
/// Beyond this, rounding decides the fit.
constexpr double kMaxCondition = 1e12;

at::Tensor standardize(std::vector<double> series) {
  const auto [low, high] = std::ranges::minmax(series);
  TORCH_CHECK(low < high, "the series is constant, so it determines no coefficient");
  // A power of two scales exactly, and keeps the squares from overflowing or vanishing.
  const int exponent = std::ilogb(std::max(-low, high));
  for (double& value : series) value = std::scalbn(value, -exponent) - std::scalbn(low, -exponent);
  const auto values = at::from_blob(series.data(), {std::ssize(series)}, at::kDouble);
  return values.sub(values.mean()).div_(values.std());
}

/// Replaces a row k times the usual squared size by k copies of it over √k. The solution stays
/// the same, and no outlier can throw a step.
at::Tensor split_large_rows(const at::Tensor& rows) {
  const auto copies = rows.square().mean(1).ceil_().clamp_min_(1);
  return rows.div(copies.sqrt().unsqueeze(1)).repeat_interleave(copies.to(at::kLong), 0);
}

}  // namespace

Regression make_regression(std::vector<double> series, int64_t lags, bool whiten) {
  const int64_t samples = std::ssize(series) - lags;
  TORCH_CHECK(samples > lags, "the series has ", series.size(), " values, too few to determine ",
              lags, " coefficients: that takes ", 2 * lags + 1);
  TORCH_CHECK(samples * lags <= kMaxCells, "the series' length times --lags is over the limit of ",
              kMaxCells);

  const auto rows = standardize(std::move(series)).unfold(0, lags + 1, 1).flip(1).contiguous();
  const auto targets = rows.select(1, 0);
  auto inputs = rows.slice(1, 1);
  const auto covariance = inputs.t().mm(inputs).div_(samples);
  const auto spectrum = at::linalg_eigvalsh(covariance);
  TORCH_CHECK(spectrum.min().item<double>() * kMaxCondition > spectrum.max().item<double>(),
              "the series cannot determine ", lags,
              " coefficients, since fewer lags already predict it exactly; lower --lags");

  const auto whitener = at::linalg_cholesky(covariance).inverse().t().contiguous();
  const auto white_inputs = inputs.mm(whitener);
  const auto white_solution = white_inputs.t().mv(targets).div_(samples);
  const auto noise = targets.sub(white_inputs.mv(white_solution)).square().mean();
  const auto sensitivity = whitener.square().sum(1).max().mul(noise).item<double>();
  if (!whiten) {
    return {split_large_rows(rows), at::eye(lags, at::kDouble), whitener.mv(white_solution),
            sensitivity};
  }
  inputs.copy_(white_inputs);
  return {split_large_rows(rows), whitener, white_solution, sensitivity};
}

}  // namespace fracopt::app
