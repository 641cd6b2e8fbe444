#include "aten_path.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/bitwise_left_shift.h>
#include <ATen/ops/bitwise_right_shift.h>
#include <ATen/ops/where.h>

namespace fracopt::detail {
namespace {

/// The 32 bits of each element of a float tensor.
struct TensorBits {
  at::Tensor words;

  TensorBits operator+(const TensorBits& other) const { return {words + other.words}; }
  TensorBits operator-(const TensorBits& other) const { return {words - other.words}; }
  TensorBits operator+(int value) const { return {words + value}; }
  TensorBits operator-(int value) const { return {words - value}; }
  TensorBits operator&(int mask) const { return {words & mask}; }
  TensorBits operator^(int mask) const { return {words ^ mask}; }
  TensorBits operator<<(int count) const { return {at::bitwise_left_shift(words, count)}; }
  TensorBits operator>>(int count) const { return {at::bitwise_right_shift(words, count)}; }
};

template <class T>
struct TensorMath {
  using Scalar = T;
  using Value = at::Tensor;
  using Bits = TensorBits;

  static T splat(T value) { return value; }
  static Value fma(const Value& a, const auto& b, const Value& c) { return a * b + c; }
  static Value abs(const Value& value) { return value.abs(); }
  static Value sqrt(const Value& value) { return value.sqrt(); }
  static Value is_nan(const Value& value) { return value.ne(value); }
  static Value round_to_half(const Value& value) { return value.to(at::kHalf).to(at::kFloat); }
  static Bits to_bits(const Value& value) { return {value.view(at::kInt)}; }
  static Value from_bits(const Bits& bits) { return bits.words.view(at::kFloat); }
  static Value power(const Value& base, T exponent) { return base.pow(exponent); }

  template <class Yes, class No>
  static Value select(const Value& mask, const Yes& yes, const No& no) {
    return at::where(mask, yes, no);
  }
};

template <class T>
Element<TensorMath<T>> element_with_buffers(const ParamState& state) {
  Element<TensorMath<T>> element;
  for (int b = 0; b < kMaxBuffers; ++b) element.buffers[b] = state.buffers[b];
  return element;
}

}  // namespace

void step_with_aten(Kind kind, const at::Tensor& weights, const at::Tensor& gradients,
                    const ParamState& state, const PackedScalars& scalars) {
  kind.visit([&]<class Rule, class Format>(Rule, Format) {
    using T = typename Format::Scalar;
    auto element = element_with_buffers<T>(state);
    element.weight = weights.to(c10::CppTypeToScalarType<T>::value);
    element.gradient = gradients.to(c10::CppTypeToScalarType<T>::value);
    if constexpr (kUsesResidual<Rule, Format>) element.residual.words = state.residual.to(at::kInt);

    step_element<Rule, Format>(element, unpack<Rule, T>(scalars));

    for (int b = 0; b < kBuffersOf<Rule>; ++b) state.buffers[b].copy_(element.buffers[b]);
    if constexpr (kUsesResidual<Rule, Format>) state.residual.copy_(element.residual.words);
    if constexpr (kMovesWeights<Rule>) weights.copy_(element.weight);
  });
}

at::Tensor exact_weights(const at::Tensor& weights, const ParamState& state) {
  if (!state.residual.defined()) return weights;
  Element<TensorMath<float>> element{weights.to(at::kFloat), {}, {}, {state.residual.to(at::kInt)}};
  weights.scalar_type() == at::kHalf ? Float16::join(element) : BFloat16::join(element);
  return element.weight;
}

at::Tensor rounded_weights(const at::Tensor& exact, c10::ScalarType type, const ParamState& state) {
  if (!state.residual.defined()) return exact;
  Element<TensorMath<float>> element{exact, {}, {}, {}};
  type == at::kHalf ? Float16::split(element) : BFloat16::split(element);
  state.residual.copy_(element.residual.words);
  return element.weight;
}

at::Tensor last_step_of(int rule, const ParamState& state, const PackedScalars& next) {
  at::Tensor last_step;
  Rules::visit(rule, [&]<class Rule>(Rule) {
    const auto element = element_with_buffers<double>(state);
    const auto scalars = unpack<Rule, double>(next);
    if constexpr (requires { Rule::last_step(element, scalars); }) {
      last_step = Rule::last_step(element, scalars);
    }
  });
  return last_step;
}

at::Tensor fractional_factor_of(int rule, const ParamState& state, const PackedScalars& next) {
  at::Tensor factor = last_step_of(rule, state, next);
  Rules::visit(rule, [&]<class Rule>(Rule) {
    const auto scalars = unpack<Rule, double>(next);
    if constexpr (requires { scalars.shared.exponent; }) {
      factor = scalars.shared.template factor<TensorMath<double>>(factor);
    }
  });
  return factor;
}

}  // namespace fracopt::detail
