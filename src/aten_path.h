#pragma once

// The rules in ATen operations, for any device without a fused back end.

#include "span.h"
#include "state.h"

namespace fracopt::detail {

void step_with_aten(Kind kind, const at::Tensor& weights, const at::Tensor& gradients,
                    const ParamState& state, const PackedScalars& scalars);

/// Weights in their arithmetic type, with what rounding took from 16-bit ones.
at::Tensor exact_weights(const at::Tensor& weights, const ParamState& state);
/// Rounds such weights to `type`, and keeps the rest in the state.
at::Tensor rounded_weights(const at::Tensor& exact, c10::ScalarType type, const ParamState& state);

/// The size of each element's last step, given the scalars of the step to come. Undefined for a
/// rule that does not know it.
at::Tensor last_step_of(int rule, const ParamState& state, const PackedScalars& next);

/// Each element's `(last_step + delta)^(1 − order)`, likewise.
at::Tensor fractional_factor_of(int rule, const ParamState& state, const PackedScalars& next);

}  // namespace fracopt::detail
