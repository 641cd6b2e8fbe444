#pragma once

// The parts that the rules of Yang, Mo, Hu and Long share: "The Improved Stochastic Fractional
// Order Gradient Descent Algorithm", Fractal and Fractional 7(8):631, 2023.

#include <cmath>

#include "rules/rule.h"

namespace fracopt::detail {

template <class T>
struct Fractional {
  /// −1 to maximize.
  T direction;
  /// Weight decay as a term of the gradient.
  T decay;
  /// Decoupled weight decay: the share of the weight that this step removes.
  T shrink;
  T delta;
  /// 1 − order.
  T exponent;
  /// Not 0 on the plain first step.
  T plain;

  /// The gradient with its sign and decay, times `gain`.
  template <class M>
  FRACOPT_INLINE typename M::Value gradient(const Element<M>& element, T gain) const {
    typename M::Value undecayed = element.gradient * (direction * gain);
    if (decay == 0) return undecayed;
    return undecayed + element.weight * (decay * gain);
  }

  template <class M>
  FRACOPT_INLINE typename M::Value factor(const typename M::Value& last_step) const {
    return M::power(last_step + delta, exponent);
  }

  /// `value` times the factor. Order 1 skips the power, and so is exact.
  template <class M>
  FRACOPT_INLINE typename M::Value scale(const typename M::Value& value,
                                         const typename M::Value& last_step) const {
    if (exponent == 0 || plain != 0) return value;
    return value * factor<M>(last_step);
  }

  template <class M>
  FRACOPT_INLINE void take_step(Element<M>& element, const typename M::Value& step) const {
    // Not weight · (1 − shrink): in float32 that factor rounds to 1 for a small decay.
    if (shrink != 0) {
      element.weight = element.weight - (step + element.weight * shrink);
    } else {
      element.weight = element.weight - step;
    }
  }
};

struct FractionalStep {
  Fractional<double> shared;
  /// lr / k^lr_power.
  double rate;
  /// What `rate_order` multiplies the factor by. This and the next are 1 on the plain first step.
  double scale;
  /// 1 / Γ(2 − order).
  double inverse_gamma;
};

template <class Options>
FractionalStep advance_fractional(const Options& options, History& history, bool plain_first_step) {
  const bool plain = plain_first_step && history.steps == 0;
  ++history.steps;
  if (!plain) ++history.rule_steps;
  const auto k = static_cast<double>(history.rule_steps);
  const double rate = plain ? options.lr() : options.lr() / std::pow(k, options.lr_power());
  const double rate_order = options.rate_order() == 0 ? options.order() : options.rate_order();
  const bool decoupled = options.decoupled_weight_decay();
  return {{.direction = direction_of(options),
           .decay = decoupled ? 0 : options.weight_decay(),
           .shrink = decoupled ? rate * options.weight_decay() : 0,
           .delta = options.delta(),
           .exponent = 1 - options.order(),
           .plain = plain ? 1.0 : 0.0},
          rate,
          plain ? 1 : std::pow(options.delta(), options.order() - rate_order),
          plain ? 1 : 1 / std::tgamma(2 - rate_order)};
}

/// Moves a moving average's bias correction, `1 − β₁·…·β_k`, on by a step, and returns it.
inline double advance_correction(double& correction, double beta) {
  return correction = beta * correction + (1 - beta);
}

/// The root of a sum of squares, for a divisor. The added term stands in for squares that
/// underflowed, so that a tiny gradient takes no huge step, and a zero one no 0 / 0, however small
/// `eps` is.
template <class M>
FRACOPT_INLINE typename M::Value root_of(const typename M::Value& squares) {
  return M::sqrt(squares + kSmallestNormal<typename M::Scalar>);
}

}  // namespace fracopt::detail
