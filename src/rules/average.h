#pragma once

#include "rules/rule.h"

namespace fracopt::detail {

/// A running average of the weights. It carries its rounding error, as Kahan's sum does: after 1e5
/// iterates a float32 average would otherwise ignore any weight within 0.3 % of it.
struct AverageRule {
  static constexpr std::array kBufferNames = {"average", "rounding"};
  static constexpr bool kOnlyWatches = true;

  template <class T>
  struct Scalars {
    T share;
  };

  template <class Options>
  static Scalars<double> advance(const Options& options, History& history) {
    history.rule_steps = ++history.steps;
    return {options.share(history.steps)};
  }

  template <class M>
  FRACOPT_INLINE static void update(Element<M>& element, const Scalars<typename M::Scalar>& s) {
    const auto average = s.share == 1 ? element.weight : element.buffers[0];
    const auto rounding = s.share == 1 ? difference<M>(average, average) : element.buffers[1];
    const auto change = (difference<M>(element.weight, average) - rounding) * s.share + rounding;
    const auto sum = flush<M>(average + change);
    element.buffers[1] = flush<M>(change - difference<M>(sum, average));
    element.buffers[0] = sum;
  }
};

}  // namespace fracopt::detail
