#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace fracopt::app {

struct CsvRow {
  size_t line = 0;
  /// Without quotes and surrounding blanks. Empty cells at the row's end are left off.
  std::vector<std::string> cells;

  [[nodiscard]] const std::string& cell(size_t column) const;
};

struct CsvTable {
  char separator = ',';
  /// Blank lines are left out.
  std::vector<CsvRow> rows;
};

/// Without a `separator`, takes the first of tab, semicolon and comma that splits most rows.
CsvTable read_csv(const std::string& path, std::optional<char> separator);

}  // namespace fracopt::app
