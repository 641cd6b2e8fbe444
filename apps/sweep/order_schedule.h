#pragma once

#include <fracopt/order_schedulers.h>

#include <memory>
#include <string>

#include "cli/flags.h"

namespace fracopt::app {

/// The `--order-schedule` flag and its companion.
struct OrderSchedule {
  /// "constant", "linear:FINAL", "cosine:FINAL" or "step:STEPS:GAMMA".
  std::string shape = "constant";
  bool rate_follows_order = false;

  void declare(Flags& flags);
  void check(int64_t total_steps) const;
  /// Null for "constant".
  [[nodiscard]] std::unique_ptr<OrderScheduler> make(Optimizer& optimizer,
                                                     int64_t total_steps) const;
};

}  // namespace fracopt::app
