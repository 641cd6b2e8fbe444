#pragma once

#include <vector>

#include "bench/contender.h"

namespace fracopt::app {

struct Timing {
  std::string role;
  std::string form;
  /// Of one step.
  double median_seconds;
  /// The interquartile range over the median.
  double spread;
};

/// Times the contenders in turn, round after round, so that a disturbance falls on all alike. It
/// takes about `seconds`, but at least five rounds. Returns the fastest form of each role.
std::vector<Timing> time_interleaved(std::vector<Contender> contenders, c10::Device device,
                                     double seconds);

}  // namespace fracopt::app
