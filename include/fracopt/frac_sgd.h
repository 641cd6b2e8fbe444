#pragma once

#include <fracopt/optimizer.h>

namespace fracopt {

class FracSGDOptions : public PaperOptions<FracSGDOptions> {
 public:
  FracSGDOptions(double lr) : PaperOptions(lr) {}

  /// Algorithm 1 of Yang et al. (2023) with the paper's settings.
  static FracSGDOptions paper(double lr, double order) {
    return FracSGDOptions(lr).order(order).lr_power(0.5).plain_first_step(true);
  }
};

/// Fractional SGD. With `d` the size of an element's previous step:
///
///     θ ← θ − lr · g · (d + delta)^(1 − order) / Γ(2 − order)
class FracSGD : public OptimizerWith<FracSGDOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace fracopt
