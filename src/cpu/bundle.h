#pragma once

#include "cpu/vector.h"
#include "rules/power.h"

namespace fracopt::detail::cpu {
namespace {

#define FRACOPT_LAMBDA __attribute__((always_inline))

/// Several vectors that go through each operation together. A rule is one long chain of dependent
/// operations, and a processor overlaps too little of one vector's chain with the next one's.
template <class Part, int kCount>
struct Bundle {
  Part parts[kCount];
};

template <class T>
FRACOPT_INLINE T part_of(T scalar, int /*index*/) {
  return scalar;
}
template <class Part, int kCount>
FRACOPT_INLINE Part part_of(const Bundle<Part, kCount>& bundle, int index) {
  return bundle.parts[index];
}

/// The bundle of `function(0)`, `function(1)`, …
template <int kCount, class Function>
FRACOPT_INLINE auto bundle_of(const Function& function) {
  Bundle<decltype(function(0)), kCount> bundle;
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) bundle.parts[i] = function(i);
  return bundle;
}

#define FRACOPT_BUNDLE_OPERATOR(op)                                                              \
  template <class Part, int kCount, class Other>                                                 \
  FRACOPT_INLINE auto operator op(const Bundle<Part, kCount>& a, const Other& b) {               \
    return bundle_of<kCount>([&](int i) FRACOPT_LAMBDA { return a.parts[i] op part_of(b, i); }); \
  }

FRACOPT_BUNDLE_OPERATOR(+)
FRACOPT_BUNDLE_OPERATOR(-)
FRACOPT_BUNDLE_OPERATOR(*)
FRACOPT_BUNDLE_OPERATOR(/)
FRACOPT_BUNDLE_OPERATOR(&)
FRACOPT_BUNDLE_OPERATOR(<<)
FRACOPT_BUNDLE_OPERATOR(>>)
FRACOPT_BUNDLE_OPERATOR(<)
FRACOPT_BUNDLE_OPERATOR(>)
FRACOPT_BUNDLE_OPERATOR(<=)
FRACOPT_BUNDLE_OPERATOR(==)

#define FRACOPT_BUNDLE_FUNCTION(name)                                                         \
  template <class... Arguments>                                                               \
  FRACOPT_INLINE static auto name(const Arguments&... arguments) {                            \
    return bundle_of<kCount>(                                                                 \
        [&](int i) FRACOPT_LAMBDA { return VectorMath<T>::name(part_of(arguments, i)...); }); \
  }

/// The rules' arithmetic on bundles.
template <class T, int kCount>
struct BundleMath {
  using Scalar = T;
  using Value = Bundle<typename VectorMath<T>::Value, kCount>;
  using Bits = Bundle<typename VectorMath<T>::Bits, kCount>;

  FRACOPT_BUNDLE_FUNCTION(splat)
  FRACOPT_BUNDLE_FUNCTION(to_bits)
  FRACOPT_BUNDLE_FUNCTION(from_bits)
  FRACOPT_BUNDLE_FUNCTION(abs)
  FRACOPT_BUNDLE_FUNCTION(is_nan)
  FRACOPT_BUNDLE_FUNCTION(select)
  FRACOPT_BUNDLE_FUNCTION(fma)
  FRACOPT_BUNDLE_FUNCTION(sqrt)
  FRACOPT_BUNDLE_FUNCTION(round_to_half)
  FRACOPT_BUNDLE_FUNCTION(octave)
  FRACOPT_BUNDLE_FUNCTION(mantissa)
  FRACOPT_BUNDLE_FUNCTION(fraction)
  FRACOPT_BUNDLE_FUNCTION(shift_octaves)

  FRACOPT_INLINE static Value power(const Value& base, T exponent) {
    return fast_power<BundleMath>(base, exponent);
  }
};

}  // namespace
}  // namespace fracopt::detail::cpu
