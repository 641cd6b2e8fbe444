#pragma once

#include <fracopt/optimizer.h>

#include <tuple>

namespace fracopt {

template <class Derived>
class AdamStyleOptions : public FracOptions<Derived> {
  using Betas = std::tuple<double, double>;
  FRACOPT_OPTION(Derived, Betas, betas) = { 0.9, 0.999 };
  FRACOPT_OPTION(Derived, double, eps) = 1e-8;

 public:
  void visit(OptionVisitor& visitor) override {
    FracOptions<Derived>::visit(visitor);
    visitor.number("betas[0]", std::get<0>(betas_), kBelowOne);
    visitor.number("betas[1]", std::get<1>(betas_), kBelowOne);
    visitor.number("eps", eps_, kPositive);
  }

 protected:
  using FracOptions<Derived>::FracOptions;
};

class FracAdamOptions : public AdamStyleOptions<FracAdamOptions> {
 public:
  FracAdamOptions(double lr) : AdamStyleOptions(lr) {}
};

class FracAdamWOptions : public AdamStyleOptions<FracAdamWOptions> {
 public:
  FracAdamWOptions() : FracAdamWOptions(1e-3) { was_given_rate_ = false; }
  FracAdamWOptions(double lr) : AdamStyleOptions(lr) {
    weight_decay() = 1e-2;
    decoupled_weight_decay() = true;
  }
};

/// Adam on the fractional gradient
///
///     g · (d + delta)^(1 − order) / Γ(2 − order)
///
/// where `d` is the size of an element's previous step. It has no more state than Adam.
class FracAdam : public OptimizerWith<FracAdamOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

/// The same with AdamW's defaults: a decoupled weight decay of 0.01.
class FracAdamW : public OptimizerWith<FracAdamWOptions> {
 public:
  using OptimizerWith::OptimizerWith;
};

}  // namespace fracopt
