#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "linear/training_set.h"
#include "sweep/averaging.h"
#include "sweep/optimizers.h"

namespace fracopt::app {

/// Trains one output of a linear model from zero. An average is of the weights that the steps
/// start from, `w₁ … w_T`.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Takes these rows of the training set in turn.
  virtual void learn(std::span<const uint32_t> rows) = 0;
  /// The average so far, or without one the latest weights.
  [[nodiscard]] virtual std::vector<double> weights() const = 0;
};

struct Lesson {
  const TrainingSet& data;
  size_t output = 0;
  /// For a convex method, `lr` is B.
  Run run;
  Averaging averaging;
  /// The rows that all calls of `learn` will bring together.
  int64_t samples = 0;
};

std::vector<std::string> convex_methods();

/// A convex method, at one row a step and a cost in proportion to the row's non-zeros.
/// `assumed_steps` is the T that sgde and sgder are told.
std::unique_ptr<Learner> sparse_learner(const Lesson& lesson, int64_t assumed_steps);

/// An optimizer class, each of whose steps touches every weight.
std::unique_ptr<Learner> dense_learner(const Lesson& lesson, const OptimizerSettings& settings,
                                       int64_t batch_size);

inline int64_t steps_for(int64_t samples, int64_t batch_size) {
  return (samples + batch_size - 1) / batch_size;
}

}  // namespace fracopt::app
