#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fracopt::app {

/// Where a series is. What is left unset is worked out from the file, or refused if ambiguous.
struct SeriesSource {
  std::string path;
  /// A name from the header, or a position counted from 1.
  std::string column = {};
  std::optional<char> separator = {};
  std::optional<char> decimal_mark = {};
};

struct Series {
  std::vector<double> values;
  /// The column and lines that were read, for people.
  std::string origin;
};

/// Reads one column of a CSV file, passing over titles, headers, blank rows and footers.
Series read_series(const SeriesSource& source);

}  // namespace fracopt::app
