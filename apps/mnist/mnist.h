#pragma once

#include "cli/flags.h"

namespace fracopt::app {

/// The `fracopt mnist` command.
int run_mnist(Arguments arguments);

}  // namespace fracopt::app
