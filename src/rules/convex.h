#pragma once

// Our reconstruction of the methods of He and Liu: "To regularize or not: Revisiting SGD with
// simple algorithms and experimental studies", Expert Systems with Applications 112, 2018.

#include "rules/rule.h"

namespace fracopt::detail {

/// Counts the step, and returns its size with the sign that makes `w − size · g` go the right way.
template <class Options>
double advance_convex(const Options& options, History& history) {
  history.rule_steps = ++history.steps;
  return (options.maximize() ? -1 : 1) * options.step_size(history.steps);
}

/// A plain gradient step. The driver projects afterwards.
struct SgdeRule {
  static constexpr std::array<const char*, 0> kBufferNames = {};

  template <class T>
  struct Scalars {
    T rate;
  };

  template <class Options>
  static Scalars<double> advance(const Options& options, History& history) {
    return {advance_convex(options, history)};
  }

  template <class M>
  FRACOPT_INLINE static void update(Element<M>& element, const Scalars<typename M::Scalar>& s) {
    element.weight = element.weight - element.gradient * s.rate;
  }
};

/// A gradient step with an l2 pull towards the starting weights.
struct SgderRule {
  static constexpr std::array kBufferNames = {"start"};

  template <class T>
  struct Scalars {
    T rate;
    T pull;
    T is_first;
  };

  template <class Options>
  static Scalars<double> advance(const Options& options, History& history) {
    const double rate = advance_convex(options, history);
    return {rate, options.step_size(history.steps) * options.regularization(),
            history.steps == 1 ? 1.0 : 0.0};
  }

  template <class M>
  FRACOPT_INLINE static void update(Element<M>& element, const Scalars<typename M::Scalar>& s) {
    if (s.is_first != 0) element.buffers[0] = element.weight;
    const auto offset = difference<M>(element.weight, element.buffers[0]);
    element.weight = element.weight - (element.gradient * s.rate + offset * s.pull);
  }
};

/// `w = w₁ − size · Σg`, taken as the difference from the previous such point, which needs no w₁.
struct AsgRule {
  static constexpr std::array kBufferNames = {"gradient_sum"};

  template <class T>
  struct Scalars {
    T direction;
    T size;
    T size_change;
  };

  template <class Options>
  static Scalars<double> advance(const Options& options, History& history) {
    const double direction = options.maximize() ? -1 : 1;
    const double last_size = history.carried[0];
    const double size = history.carried[0] = direction * advance_convex(options, history);
    return {direction, size, size - last_size};
  }

  template <class M>
  FRACOPT_INLINE static void update(Element<M>& element, const Scalars<typename M::Scalar>& s) {
    const auto gradient = element.gradient * s.direction;
    element.weight = element.weight - (gradient * s.size + element.buffers[0] * s.size_change);
    element.buffers[0] = flush<M>(element.buffers[0] + gradient);
  }
};

}  // namespace fracopt::detail
