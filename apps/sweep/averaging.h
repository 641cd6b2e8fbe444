#pragma once

#include <fracopt/iterate_average.h>

#include <optional>
#include <string>

#include "cli/flags.h"

namespace fracopt::app {

/// The `--average` flag.
struct Averaging {
  /// "last", "uniform", "suffix:S" or "poly:ETA".
  std::string scheme = "last";

  void declare(Flags& flags);
  /// Nothing for "last". Call it from `prepare`, to refuse a bad value before any file is written.
  [[nodiscard]] std::optional<AverageOptions> options(int64_t total_steps) const;
};

}  // namespace fracopt::app
