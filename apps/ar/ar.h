#pragma once

#include "cli/flags.h"

namespace fracopt::app {

/// `fracopt ar`: identifies an autoregressive model, from generated series or from a CSV file.
int run_ar(Arguments arguments);

}  // namespace fracopt::app
