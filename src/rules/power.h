#pragma once

#include <cstddef>

#include "rules/rule.h"

namespace fracopt::detail {

/// Fits of log2(1 + t) / t on [√½ − 1, √2 − 1] and of (2^r − 1) / r on [−½, ½], lowest power
/// first. The comments give the error of the logarithm and the relative error of 2^r.
template <class T>
struct PowerFit;

template <>
struct PowerFit<float> {
  using Word = uint32_t;
  static constexpr int kMantissaBits = 23;
  static constexpr int kBias = 127;
  static constexpr float kLargestBase = 0x1p126F;
  // 2.2e-6
  static constexpr float kLog2[] = {1.44271348F,   -0.721131859F, 0.479348018F,
                                    -0.367489972F, 0.322154813F,  -0.206591784F};
  // 9.2e-8
  static constexpr float kExp2[] = {0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151264F,
                                    0.00132647272F};
};

template <>
struct PowerFit<double> {
  using Word = uint64_t;
  static constexpr int kMantissaBits = 52;
  static constexpr int kBias = 1023;
  static constexpr double kLargestBase = 0x1p1022;
  // 3.9e-14
  static constexpr double kLog2[] = {
      1.4426950408890524,  -0.7213475204462124,  0.4808983468711015,  -0.36067375951188296,
      0.28853902330508163, -0.2404492623018822,  0.20609838960888552, -0.18033187497677122,
      0.1603232695730357,  -0.1444142050221101,  0.13089265588126772, -0.11803157989277945,
      0.11108048187908302, -0.11895057618328995, 0.11427131919552941, -0.05607988304133264};
  // 5.9e-16
  static constexpr double kExp2[] = {0.6931471805599462,     0.24022650695910075,
                                     0.05550410866465167,    0.009618129107618665,
                                     0.0013333558200794592,  0.00015403530424776529,
                                     1.5252672924850737e-05, 1.3215451633221434e-06,
                                     1.0205905413765595e-07, 7.070977866508138e-09};
};

/// Horner's scheme over every `kStride`-th coefficient, unrolled so that device code sees
/// constants.
template <class M, const auto& kCoefficients, size_t kFirst, size_t kStride>
FRACOPT_INLINE typename M::Value horner(typename M::Value x) {
  constexpr auto kCoefficient = kCoefficients[kFirst];
  if constexpr (kFirst + kStride >= sizeof(kCoefficients) / sizeof(kCoefficient)) {
    return M::splat(kCoefficient);
  } else {
    return M::fma(horner<M, kCoefficients, kFirst + kStride, kStride>(x), x,
                  M::splat(kCoefficient));
  }
}

/// Even and odd powers form two chains, which halves the wait for dependent operations.
template <class M, const auto& kCoefficients>
FRACOPT_INLINE typename M::Value polynomial(typename M::Value x) {
  const auto square = x * x;
  return M::fma(horner<M, kCoefficients, 1, 2>(square), x, horner<M, kCoefficients, 0, 2>(square));
}

/// `base^exponent` for a positive normal base and |exponent| ≤ 1.
///
/// In float32 it is within 1e-5 relative for bases from 1e-12 to 1e6, and within 2e-5 up to
/// `kLargestBase`, where it levels off. In float64 it is within 1e-12. A base that is infinite or
/// NaN gives NaN. M also needs splat, fma and min.
template <class M>
FRACOPT_INLINE typename M::Value fast_power(typename M::Value base, typename M::Scalar exponent) {
  using T = typename M::Scalar;
  using Fit = PowerFit<T>;
  using Word = typename Fit::Word;
  constexpr int kShift = Fit::kMantissaBits;
  constexpr Word kMantissa = (Word{1} << kShift) - 1;
  constexpr Word kOne = Word{Fit::kBias} << kShift;
  constexpr Word kRootHalf = sizeof(T) == 4 ? Word{0x3F3504F3} : Word(0x3FE6A09E667F3BCD);
  // The low mantissa bits of a number this large are an integer, so no conversion is needed.
  constexpr T kInteger = T(Word{1} << kShift);
  constexpr Word kIntegerBits = Word{Fit::kBias + kShift} << kShift;

  // base = 2^octave · (1 + t)
  const auto bits = M::to_bits(M::min(base, M::splat(Fit::kLargestBase))) + (kOne - kRootHalf);
  const auto octave = M::from_bits((bits >> kShift) | kIntegerBits) - (kInteger + Fit::kBias);
  const auto t = M::from_bits((bits & kMantissa) + kRootHalf) - T(1);

  // The result is 2^y = 2^round(y) · 2^r.
  const auto y = M::fma(polynomial<M, Fit::kLog2>(t), t * exponent, octave * exponent);
  const auto rounded = y + T(1.5) * kInteger;
  const auto r = y - (rounded - T(1.5) * kInteger);
  const auto fraction = M::fma(polynomial<M, Fit::kExp2>(r), r, M::splat(1));
  const auto result = M::from_bits(M::to_bits(fraction) + (M::to_bits(rounded) << kShift));
  return M::fma(base, M::splat(0), result);
}

}  // namespace fracopt::detail
