#pragma once

// Reads state for logging. Nothing here is known to step(), so it costs a step nothing.

#include <fracopt/optimizer.h>

#include "state/method.h"
#include "state/state.h"

namespace fracopt::detail {

/// Refuses a tensor that is in no group.
Position position_of(const at::Tensor& param, const Groups& groups);

StateSnapshot snapshot_of(const Method& method, const Groups& groups, const States& states,
                          const at::Tensor& param);

/// Each element's `(last_step + delta)^(1 − order)`. Undefined unless the rule is fractional.
at::Tensor factors_of(const Method& method, const Options& options, const States& states,
                      const at::Tensor& param);

double mean_factor_of(const Method& method, const Groups& groups, const States& states,
                      size_t group);

}  // namespace fracopt::detail
