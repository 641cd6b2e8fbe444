#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "bench/timing.h"

namespace fracopt::app {

struct Measurement {
  std::string model;
  std::string dtype;
  std::string optimizer;
  int64_t elements;
  int64_t bytes_per_step;
  /// Ours first.
  std::vector<Timing> timings;
};

void print_heading(std::ostream& out, c10::Device device);
void print_row(std::ostream& out, const Measurement& measurement);
void write_json(std::ostream& out, c10::Device device,
                const std::vector<Measurement>& measurements);

}  // namespace fracopt::app
