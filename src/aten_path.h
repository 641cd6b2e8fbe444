#pragma once

// The rules in ATen operations, for any device without a fused back end.

#include "span.h"
#include "state.h"

namespace fracopt::detail {

void step_with_aten(Kind kind, const at::Tensor& weights, const at::Tensor& gradients,
                    const ParamState& state, const PackedScalars& scalars);

/// The size of each element's last step, given the scalars of the step to come. Undefined for a
/// rule that does not know it.
at::Tensor last_step_of(int rule, const ParamState& state, const PackedScalars& next);

/// Each element's `(last_step + delta)^(1 − order)`, likewise.
at::Tensor fractional_factor_of(int rule, const ParamState& state, const PackedScalars& next);

}  // namespace fracopt::detail
