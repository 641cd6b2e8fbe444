#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fracopt::app {

/// Where a series is. What is left unset is worked out from the file, or refused if ambiguous.
struct SeriesSource {
  std::string path;
  std::string column = {};
  std::optional<char> separator = {};
  std::optional<char> decimal_mark = {};
  std::string dates = "auto";
  bool allow_gaps = false;
  int64_t first_line = 0;
  int64_t last_line = 0;
};

struct Series {
  std::vector<double> values;
  /// The column and lines that were read, for people.
  std::string origin;
};

/// Reads one column of a CSV file, by the rules in docs/ar.md.
Series read_series(const SeriesSource& source);

}  // namespace fracopt::app
