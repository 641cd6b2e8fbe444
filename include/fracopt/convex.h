#pragma once

// SGDE, SGDER and ASG, as we reconstruct them from He and Liu (2018). See docs/convex.md.
//
// `distance` is the paper's B, a bound on how far the optimum lies from the starting weights.
// `gradient_norm` is its G, a bound on the norm of a group's gradient. Steps t count from 1.

#include <fracopt/optimizer.h>

#include <cmath>
#include <cstdint>

namespace fracopt {

class SGDEOptions : public StepOptions<SGDEOptions> {
  FRACOPT_OPTION(SGDEOptions, double, lr_power) = 0;
  /// Unless 0, each step ends by projecting the whole group on the ball of this radius around the
  /// weights that it had when it was first stepped with a radius.
  FRACOPT_OPTION(SGDEOptions, double, radius) = 0;

 public:
  SGDEOptions(double lr) : StepOptions(lr) {}

  /// For a known number of steps: the constant step `B / (G·√T)`, without projection.
  static SGDEOptions from_bounds(double distance, double gradient_norm, int64_t total_steps);
  /// For any number of steps: `√2·B / (G·√t)`, with projection on the ball of radius B.
  static SGDEOptions from_bounds(double distance, double gradient_norm);

  [[nodiscard]] double step_size(int64_t t) const {
    const auto count = static_cast<double>(t);
    return lr() / (lr_power_ == 0.5 ? std::sqrt(count) : std::pow(count, lr_power_));
  }

  void visit(OptionVisitor& visitor) override {
    StepOptions::visit(visitor);
    visitor.number("lr_power", lr_power_, kNonNegative);
    visitor.number("radius", radius_, kNonNegative);
  }
};

/// SGD without an explicit regularizer: `w ← Π(w − lr / t^lr_power · g)`.
class SGDE : public OptimizerWith<SGDEOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

class SGDEROptions : public StepOptions<SGDEROptions> {
  /// λ, the strength of the pull towards the starting weights.
  FRACOPT_OPTION(SGDEROptions, double, regularization);

 public:
  /// Unless it is set, a group's `regularization` is `1 / lr`, for which the method's bound holds.
  SGDEROptions(double lr) : StepOptions(lr), regularization_(lr > 0 ? 1 / lr : 0) {}

  /// `λ = 4G / (B·√(T + 1))`.
  static SGDEROptions from_bounds(double distance, double gradient_norm, int64_t total_steps);

  [[nodiscard]] double step_size(int64_t t) const { return 2 * lr() / static_cast<double>(t + 1); }

  void visit(OptionVisitor& visitor) override {
    StepOptions::visit(visitor);
    visitor.number("regularization", regularization_, kNonNegative);
  }
};

/// SGD with an explicit l2 regularizer: `w ← w − 2·lr / (t + 1) · (g + λ·(w − w₁))`.
class SGDER : public OptimizerWith<SGDEROptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

class ASGOptions : public StepOptions<ASGOptions> {
 public:
  ASGOptions(double lr) : StepOptions(lr) {}

  /// `lr = B / (√2·G)`.
  static ASGOptions from_bounds(double distance, double gradient_norm);

  static double share_of_sum(int64_t t) { return 1 / std::sqrt(static_cast<double>(t)); }

  /// The factor on the sum of all gradients so far, at a constant rate.
  [[nodiscard]] double step_size(int64_t t) const { return lr() * share_of_sum(t); }
};

/// Needs neither a projection nor the number of steps: `w ← w₁ − (lr·g₁ + … + lr·g_t) / √t`.
class ASG : public OptimizerWith<ASGOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace fracopt
