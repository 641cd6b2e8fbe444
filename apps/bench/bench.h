#pragma once

#include "cli/flags.h"

namespace fracopt::app {

/// `fracopt bench`. Returns the process's exit status.
int run_bench(Arguments arguments);

}  // namespace fracopt::app
