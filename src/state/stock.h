#pragma once

// Going on from one of PyTorch's own optimizers.

#include "state/method.h"
#include "state/state.h"

namespace fracopt::detail {

/// Completes states that hold only a stock optimizer's count of steps and its buffers, as real
/// tensors of their own in the arithmetic type.
void adopt_stock_states(const Method& method, const Groups& groups, States& states);

/// Takes options and state from LibTorch's optimizer, or refuses and changes nothing.
void import_stock(const torch::optim::Optimizer& stock, const Method& method, Groups& groups,
                  States& states);

}  // namespace fracopt::detail
