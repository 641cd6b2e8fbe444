#pragma once

#include "cli/flags.h"

namespace fracopt::app {

int run_ar(Arguments arguments);
int run_bench(Arguments arguments);
int run_linear(Arguments arguments);
int run_mnist(Arguments arguments);

}  // namespace fracopt::app
