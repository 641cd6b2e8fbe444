#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ar/samples.h"
#include "sweep/experiment.h"

namespace fracopt::app {

/// What is to be identified. The tensors are float64.
struct ArProblem {
  std::function<std::unique_ptr<Samples>(const std::vector<int64_t>& seeds)> samples;
  /// The weights that error and regret are measured against.
  at::Tensor reference;
  /// Turns weights into the series' coefficients.
  at::Tensor to_coefficients;
};

struct ArTraining {
  int64_t steps = 5000;
  int64_t points_per_decade = 5;
  OptimizerSettings optimizer;
  Averaging averaging;
};

/// The names of what `identify` records, at the end and along the curve.
std::vector<std::string> ar_columns(int64_t lags, const std::string& distance_name);

/// Trains all runs of a batch from zero, one sample a step, with one optimizer.
std::vector<Outcome> identify(const ArProblem& problem, const ArTraining& training,
                              const Batch& batch);

}  // namespace fracopt::app
