#pragma once

#include <functional>
#include <string>
#include <vector>

#include "linear/learner.h"

namespace fracopt::app {

/// How all runs of a sweep are trained.
struct LinearRecipe {
  int64_t passes = 0;
  bool file_order = false;
  Averaging averaging = {"poly:3"};
  /// The T that sgde and sgder are told, or 0 for the true one.
  int64_t assumed_steps = 0;
  OptimizerSettings optimizer = {.schedule = "linear"};
  int64_t batch_size = 0;
};

bool is_convex(const std::string& method);

struct Split {
  std::vector<uint32_t> training;
  std::vector<uint32_t> validation;
};

/// Holds out a fifth of each class. With too few rows for that, both parts have them all.
Split split_rows(const TrainingSet& data, int64_t seed);

struct Fit {
  /// For the training set's scaled rows.
  LinearModel model;
  /// Rows of the samples seen, and the loss then on an even spread of the training rows.
  std::vector<std::vector<double>> curve;
};

Fit fit(const TrainingSet& data, std::vector<uint32_t> rows, const Run& run,
        const LinearRecipe& recipe, bool with_curve, const std::function<void(double)>& progress);

/// The best held-out accuracy of a few short runs of ASG.
double pilot_accuracy(const TrainingSet& data);

}  // namespace fracopt::app
