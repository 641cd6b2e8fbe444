#pragma once

#include <fracopt/optimizer.h>

namespace fracopt {

class FracAdagradOptions : public PaperOptions<FracAdagradOptions> {
  FRACOPT_OPTION(FracAdagradOptions, double, eps) = 1e-10;
  /// False leaves `delta` out of the accumulator, as the paper does. One tiny gradient can then
  /// throw or freeze an element, so that form is for reproducing the paper.
  FRACOPT_OPTION(FracAdagradOptions, bool, delta_in_accumulator) = true;

 public:
  FracAdagradOptions(double lr) : PaperOptions(lr) {}

  /// Algorithm 2 of Yang et al. (2023) with the paper's settings.
  static FracAdagradOptions paper(double lr, double order) {
    return FracAdagradOptions(lr).order(order).plain_first_step(true).delta_in_accumulator(false);
  }

  void visit(OptionVisitor& visitor) override {
    PaperOptions::visit(visitor);
    visitor.number("eps", eps_, kPositive);
    visitor.flag("delta_in_accumulator", delta_in_accumulator_);
  }
};

/// Fractional Adagrad. With `f = (d + delta)^(1 − order)` and `d` an element's previous step size:
///
///     v ← v + (g · f)²
///     θ ← θ − lr · g · f / (√v + eps)
class FracAdagrad : public OptimizerWith<FracAdagradOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace fracopt
