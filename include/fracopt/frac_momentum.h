#pragma once

#include <fracopt/optimizer.h>

namespace fracopt {

class FracMomentumOptions : public PaperOptions<FracMomentumOptions> {
  /// Step k keeps `momentum / k^momentum_power` of the moving average.
  FRACOPT_OPTION(FracMomentumOptions, double, momentum) = 0.9;
  FRACOPT_OPTION(FracMomentumOptions, double, momentum_power) = 0;
  /// Takes `m ← β · m + h` and `θ ← θ − lr · m`, as LibTorch's SGD does, so that its rates carry
  /// over.
  FRACOPT_OPTION(FracMomentumOptions, bool, sum_momentum) = false;

 public:
  FracMomentumOptions(double lr) : PaperOptions(lr) {}

  /// Algorithm 3 of Yang et al. (2023) with the paper's settings.
  static FracMomentumOptions paper(double lr, double order) {
    auto options = FracMomentumOptions(lr).order(order).lr_power(0.5).plain_first_step(true);
    return options.momentum(0.1).momentum_power(0.5);
  }

  void visit(OptionVisitor& visitor) override {
    PaperOptions::visit(visitor);
    visitor.number("momentum", momentum_, kBelowOne);
    visitor.number("momentum_power", momentum_power_, kNonNegative);
    visitor.since(2, 0);
    visitor.flag("sum_momentum", sum_momentum_);
  }
};

/// Fractional SGD with a bias-corrected moving average. With `d` an element's previous step size:
///
///     m ← β · m + (1 − β) · g · (d + delta)^(1 − order) / Γ(2 − order)
///     θ ← θ − lr · m / (1 − β₁ · … · β_k)
class FracMomentum : public OptimizerWith<FracMomentumOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace fracopt
