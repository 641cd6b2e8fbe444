#pragma once

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <regex>

#include "ar/cells.h"
#include "ar/csv_file.h"
#include "ar/series_file.h"

namespace fracopt::app {

inline constexpr const char* kCommaHint =
    " (if its commas are inside numbers, give --separator semicolon)";

inline std::string in_quotes(const std::string& cell) { return "'" + cell.substr(0, 80) + "'"; }
inline std::string cell(const Cells& row, size_t column) {
  return column < row.size() ? row[column] : "";
}
inline bool has_digit(const std::string& text) {
  return has_figure(text) || std::ranges::any_of(text, boost::is_digit());
}

inline bool is_month(const std::string& text) { return seconds_in(text + " 2000", "%b-%Y") > 0; }

inline auto matches(const char* pattern) {
  return [form = std::regex(pattern, std::regex::icase)](const std::string& text) {
    return text.size() < 100 && std::regex_match(text, form);
  };
}

/// The columns that make up a date, each with a pattern in which "_" stands for its cell.
using DateParts = std::vector<std::pair<size_t, std::string>>;

/// Finds a file's header, its dates and the series' column, from a sample of its rows.
class SeriesLayout {
 protected:
  explicit SeriesLayout(const SeriesSource& source);

  [[nodiscard]] std::string label(size_t column) const;
  [[nodiscard]] std::string date_in(const Cells& row) const;

  /// The share of the sampled rows in which the column's cell passes the test.
  [[nodiscard]] double share(size_t column, const auto& test) const {
    const auto passes = [&](const Cells& row) { return test(cell(row, column)); };
    return 1.0 * std::ranges::count_if(sample_, passes) / sample_.size();
  }

  const SeriesSource& source_;
  CsvFile file_;
  size_t first_ = 0, end_ = file_.size(), width_ = 0, key_ = 0, column_ = SIZE_MAX;
  std::vector<Cells> header_, sample_;
  DateParts date_parts_;
  /// Those that fit the dates best. It is "" where they are plain numbers, or there are none.
  std::vector<std::string> formats_;

 private:
  /// The share of the column's steps from row to row that are its usual one.
  [[nodiscard]] double evenness(size_t column, bool with_repeats) const;
  void take_sample();
  /// Rows of data have a digit in the first column that mostly has one, and a number somewhere.
  void find_body();
  /// Keeps the formats that read the most dates of these parts, if that is over three quarters.
  bool try_dates(DateParts parts);
  /// Returns the columns of numbers that are no part of a date.
  std::vector<size_t> find_dates();
  [[nodiscard]] std::string labels(const auto& columns) const;
  [[nodiscard]] size_t only_candidate(std::vector<size_t> numeric) const;
  [[nodiscard]] size_t named_column() const;
};

}  // namespace fracopt::app
