#pragma once

#include "cli/flags.h"

namespace fracopt::app {

/// `fracopt linear`. Returns the process's exit status.
int run_linear(Arguments arguments);

}  // namespace fracopt::app
