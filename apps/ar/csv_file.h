#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fracopt::app {

using Cells = std::vector<std::string>;

/// A file's rows, without the blank ones. Cells are made only when asked for, to save memory.
class CsvFile {
 public:
  /// Without a `separator`, takes the first of tab, semicolon, comma and space to split most rows.
  CsvFile(const std::string& path, std::optional<char> separator);

  [[nodiscard]] size_t size() const { return records_.size(); }
  [[nodiscard]] size_t bytes() const { return text_.size(); }
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] int64_t line(size_t row) const { return records_[row].line; }
  /// Without quotes and surrounding blanks.
  [[nodiscard]] Cells cells(size_t row) const { return split(row, separator_); }

 private:
  struct Record {
    uint32_t line, start, length;
  };

  void find_records(const std::string& path);
  [[nodiscard]] Cells split(size_t row, char separator) const;
  [[nodiscard]] char likely_separator(const std::string& path) const;

  std::string text_;
  std::vector<Record> records_;
  char separator_;
};

}  // namespace fracopt::app
