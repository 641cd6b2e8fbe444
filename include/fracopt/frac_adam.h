#pragma once

#include <fracopt/optimizer.h>

#include <tuple>

namespace fracopt {

class FracAdamOptions : public FracOptions<FracAdamOptions> {
  using Betas = std::tuple<double, double>;
  FRACOPT_OPTION(FracAdamOptions, Betas, betas) = { 0.9, 0.999 };
  FRACOPT_OPTION(FracAdamOptions, double, eps) = 1e-8;

 public:
  FracAdamOptions(double lr) : FracOptions(lr) {}

  void visit(OptionVisitor& visitor) override {
    FracOptions::visit(visitor);
    visitor.number("betas[0]", std::get<0>(betas_), kBelowOne);
    visitor.number("betas[1]", std::get<1>(betas_), kBelowOne);
    visitor.number("eps", eps_, kPositive);
  }
};

/// Adam, or AdamW with `decoupled_weight_decay`, on the fractional gradient
///
///     g · (d + delta)^(1 − order) / Γ(2 − order)
///
/// where `d` is the size of an element's previous step. It has no more state than Adam.
class FracAdam : public OptimizerWith<FracAdamOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace fracopt
