#pragma once

#include <cstddef>

#include "rules/rule.h"

namespace fracopt::detail {

/// A floating-point type's layout, and fits of log2(1.5 + t) on [−½, ½] and of 2^r on [0, 1],
/// lowest power first. The comments give the logarithm's error and the relative error of 2^r.
template <class T>
struct PowerFit;

template <>
struct PowerFit<float> {
  using Word = uint32_t;
  static constexpr int kMantissaBits = 23;
  static constexpr int kBias = 127;
  // 1.85e-6
  static constexpr float kLog2[] = {0.584963043F,  0.961821235F,  -0.320652295F, 0.141718052F,
                                    -0.070376731F, 0.0439289712F, -0.0256910843F};
  // 2.59e-6
  static constexpr float kExp2[] = {1.00000259F, 0.693003834F, 0.241442757F, 0.0520114608F,
                                    0.0135341678F};
};

template <>
struct PowerFit<double> {
  using Word = uint64_t;
  static constexpr int kMantissaBits = 52;
  static constexpr int kBias = 1023;
  // 2.27e-14
  static constexpr double kLog2[] = {
      0.5849625007211562,     0.961796693925446,      -0.32059889797499086,
      0.1424883992016248,     -0.07124419961413112,   0.037996900772511076,
      -0.02110938889019983,   0.012062650899587152,   -0.00703655310318517,
      0.0041679037449898135,  -0.0025006845346370247, 0.0015299746361025735,
      -0.0009352579421149098, 0.0005134928679240052,  -0.00031720213417236635,
      0.00033916839678272824, -0.00021265579458876327};
  // 2.92e-16
  static constexpr double kExp2[] = {
      1.0000000000000002,   0.6931471805598747,    0.24022650696192302,    0.055504108620890585,
      0.009618129457872404, 0.0013333541883640378, 0.00015404000064108493, 1.5244053443670242e-05,
      1.33179289504633e-06, 9.436194791014732e-08, 1.0002146970505927e-08};
};

/// Horner's scheme over every `kStride`-th coefficient, unrolled so that device code sees
/// constants.
template <class M, const auto& kCoefficients, size_t kFirst, size_t kStride>
FRACOPT_INLINE typename M::Value horner(const typename M::Value& x) {
  constexpr auto kCoefficient = kCoefficients[kFirst];
  if constexpr (kFirst + kStride >= sizeof(kCoefficients) / sizeof(kCoefficient)) {
    return M::splat(kCoefficient);
  } else {
    return M::fma(horner<M, kCoefficients, kFirst + kStride, kStride>(x), x,
                  M::splat(kCoefficient));
  }
}

template <class M, const auto& kCoefficients>
FRACOPT_INLINE typename M::Value polynomial(const typename M::Value& x) {
  if constexpr (sizeof(typename M::Scalar) == sizeof(float)) {
    return horner<M, kCoefficients, 0, 1>(x);
  } else {
    // A long one is two chains, of the even and the odd powers, which halves the wait.
    const auto square = x * x;
    return M::fma(horner<M, kCoefficients, 1, 2>(square), x,
                  horner<M, kCoefficients, 0, 2>(square));
  }
}

/// `base^exponent` for a positive normal base and |exponent| ≤ 1; NaN gives NaN.
///
/// In float32 it is within 1e-5 relative for bases from 1e-12 to 1e6, and within 2e-5 up to 2¹²⁶.
/// In float64 it is within 1e-12. M also needs the functions of `OctavesByBits`.
template <class M>
FRACOPT_INLINE typename M::Value fast_power(const typename M::Value& base,
                                            typename M::Scalar exponent) {
  using T = typename M::Scalar;
  const auto logarithm = polynomial<M, PowerFit<T>::kLog2>(M::mantissa(base) - T(1.5));
  const auto y = M::fma(M::octave(base), M::splat(exponent), logarithm * exponent);
  return M::shift_octaves(polynomial<M, PowerFit<T>::kExp2>(M::fraction(y)), y);
}

/// Takes numbers apart and together by their bits, where there are no instructions for it. `M` has
/// splat, fma, min, to_bits and from_bits.
template <class M, class T, class Value>
struct OctavesByBits {
  /// ⌊log2 x⌋, but no more than keeps 2^−octave a normal number. NaN unless x is finite.
  FRACOPT_INLINE static Value octave(Value x) {
    const Value biased = M::from_bits((M::to_bits(x) >> kShift) | kIntegerBits);
    return M::fma(x, M::splat(0), M::min(biased - (kInteger + kBias), M::splat(kBias - 2)));
  }

  /// x scaled into [1, 2).
  FRACOPT_INLINE static Value mantissa(Value x) {
    return M::from_bits((M::to_bits(x) & ((Word{1} << kShift) - 1)) | (Word{kBias} << kShift));
  }

  /// y − ⌊y⌋, where the floor of a whole number may be the one below it.
  FRACOPT_INLINE static Value fraction(Value y) { return y - (floor_in_low_bits(y) - kRounder); }

  /// x · 2^⌊y⌋, with the same floor.
  FRACOPT_INLINE static Value shift_octaves(Value x, Value y) {
    return x * M::from_bits(M::to_bits(floor_in_low_bits(y)) << kShift);
  }

 private:
  using Word = typename PowerFit<T>::Word;
  static constexpr int kShift = PowerFit<T>::kMantissaBits;
  static constexpr int kBias = PowerFit<T>::kBias;
  // The low mantissa bits of a number this large are an integer, so no conversion is needed.
  static constexpr T kInteger = T(Word{1} << kShift);
  static constexpr Word kIntegerBits = Word{kBias + kShift} << kShift;
  static constexpr T kRounder = T(1.5) * kInteger + kBias;

  FRACOPT_INLINE static Value floor_in_low_bits(Value y) { return (y - T(0.5)) + kRounder; }
};

}  // namespace fracopt::detail
