#pragma once

#include <optional>
#include <string>

namespace fracopt::app {

/// Reads a finite number whose decimal mark is '.' or ','. The other may group thousands.
std::optional<double> cell_number(std::string cell, char decimal_mark);

}  // namespace fracopt::app
