#include "cpu/loops.h"

#include "cpu/simd.h"

namespace fracopt::detail::cpu {
namespace {

template <class Rule, class Format>
struct Stepper {
  using T = typename Format::Scalar;
  using Stored = typename Format::Stored;
  using M = Simd<T>;
  using Scalars = typename Rule::template Scalars<T>;
  static constexpr int kLanes = M::kLanes;

  FRACOPT_INLINE static void step_lanes(const Arrays& arrays, const Scalars& scalars, int64_t index,
                                        int count) {
    Stored* weights = static_cast<Stored*>(arrays.weights) + index;
    const Stored* gradients = static_cast<const Stored*>(arrays.gradients) + index;
    auto* residuals = reinterpret_cast<uint16_t*>(arrays.residuals);

    Element<M> element{};
    element.weight = M::widen(Format{}, load<kLanes>(weights, count));
    element.gradient = M::widen(Format{}, load<kLanes>(gradients, count));
    for (int b = 0; b < kBuffersOf<Rule>; ++b) {
      element.buffers[b] = load<kLanes>(static_cast<T*>(arrays.buffers[b]) + index, count);
    }
    if constexpr (kUsesResidual<Rule, Format>) {
      element.residual = M::sign_extend(load<kLanes>(residuals + index, count));
    }

    step_element<Rule, Format>(element, scalars);

    if constexpr (kMovesWeights<Rule>) {
      store<kLanes>(weights, count, M::narrow(Format{}, element.weight));
    }
    for (int b = 0; b < kBuffersOf<Rule>; ++b) {
      store<kLanes>(static_cast<T*>(arrays.buffers[b]) + index, count, element.buffers[b]);
    }
    if constexpr (kUsesResidual<Rule, Format>) {
      store<kLanes>(residuals + index, count,
                    __builtin_convertvector(element.residual, typename M::Halves));
    }
  }

  // The tail goes through the same arithmetic, so a result does not depend on where it sits.
  static void run(const Span& span, int64_t begin, int64_t end) {
    // Local copies, which the stores cannot alias, stay in registers.
    const Arrays arrays = span.arrays;
    const Scalars scalars = unpack<Rule, T>(*span.scalars);
    int64_t index = begin;
    for (; index + kLanes <= end; index += kLanes) step_lanes(arrays, scalars, index, kLanes);
    if (index < end) step_lanes(arrays, scalars, index, static_cast<int>(end - index));
  }
};

}  // namespace

Loop FRACOPT_LOOP_NAME(Kind kind) {
  Loop loop = nullptr;
  kind.visit([&]<class Rule, class Format>(Rule, Format) { loop = Stepper<Rule, Format>::run; });
  return loop;
}

}  // namespace fracopt::detail::cpu
