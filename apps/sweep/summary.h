#pragma once

#include <iosfwd>
#include <vector>

#include "sweep/tables.h"

namespace fracopt::app {

/// Prints a table with a row for each setting, over its seeds. `results` are sorted.
void print_summary(std::ostream& out, const Config& config, const std::vector<Result>& results);

}  // namespace fracopt::app
