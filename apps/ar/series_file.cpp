#include "ar/series_file.h"

#include <c10/util/Exception.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <span>

#include "ar/cell_number.h"
#include "ar/csv_table.h"

namespace fracopt::app {
namespace {

using Rows = std::span<const CsvRow>;

constexpr size_t kMaxColumnsListed = 20;
constexpr size_t kMaxQuotedLength = 80;
constexpr std::array kSummaryLabels{"total", "totals", "grand total", "sum", "mean", "average"};
constexpr std::array kGapMarks{"na",       "n/a", "#n/a",    "nan",     "null",  "inf",  "-inf",
                               "infinity", "?",   "#div/0!", "#value!", "#ref!", "#num!"};

bool same_word(const std::string& a, const std::string& b) {
  return strcasecmp(a.c_str(), b.c_str()) == 0;
}

bool is_one_of(const std::string& cell, std::span<const char* const> words) {
  return std::ranges::any_of(words, [&](const char* word) { return same_word(cell, word); });
}

std::string in_quotes(const std::string& cell) {
  std::string shown = cell.substr(0, kMaxQuotedLength);
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return "'" + shown + (cell.size() > shown.size() ? "...'" : "'");
}

std::optional<double> any_number(const std::string& cell) {
  const auto value = cell_number(cell, '.');
  return value ? value : cell_number(cell, ',');
}

bool is_number(const std::string& cell) { return any_number(cell).has_value(); }

/// True of numbers, dates and times, and of a damaged number such as "?0.2".
bool starts_with_figure(const std::string& cell) {
  const auto first =
      std::ranges::find_if(cell, [](unsigned char c) { return std::isalnum(c) != 0; });
  return first != cell.end() && std::isdigit(static_cast<unsigned char>(*first)) != 0;
}

/// A table cut into the rows of data and those above them. Rows below them are dropped.
class SeriesTable {
 public:
  explicit SeriesTable(const SeriesSource& source)
      : source_(source), table_(read_csv(source.path, source.separator)) {
    find_body();
    check_widths();
  }

  [[nodiscard]] Series read() const {
    const size_t column = source_.column.empty() ? only_candidate() : named_column();
    auto values = parse(column, source_.decimal_mark ? *source_.decimal_mark : find_mark(column));
    return {std::move(values), c10::str("column ", label(column), ", lines ", body_.front().line,
                                        " to ", body_.back().line)};
  }

 private:
  /// Rows with a gap or a damaged number count as data, so that they are refused, not dropped.
  void find_body() {
    const Rows rows = table_.rows;
    std::vector<size_t> widths;
    size_t dated = 0;
    for (const CsvRow& row : rows) {
      if (std::ranges::none_of(row.cells, is_number)) continue;
      widths.push_back(row.cells.size());
      dated += starts_with_figure(row.cell(0)) ? 1 : 0;
    }
    TORCH_CHECK(!widths.empty(), source_.path, " has no column of numbers");
    std::ranges::sort(widths);
    width_ = widths[widths.size() / 2];
    const bool is_dated = 2 * dated > widths.size();

    const auto is_data = [&](const CsvRow& row) {
      const auto is_summary = [](const auto& cell) { return is_one_of(cell, kSummaryLabels); };
      if (std::ranges::any_of(row.cells, is_summary)) return false;
      const std::string& first = row.cell(0);
      if (is_one_of(first, kGapMarks)) return true;
      if (!is_dated) return std::ranges::any_of(row.cells, is_number);
      if (!starts_with_figure(first)) return false;
      // A title or a note may start with a figure too, but has words and no value beside them.
      return first.find(' ') == std::string::npos ||
             std::any_of(row.cells.begin() + 1, row.cells.end(), [](const auto& cell) {
               return starts_with_figure(cell) || is_one_of(cell, kGapMarks);
             });
    };
    const auto first = std::ranges::find_if(rows, is_data);
    TORCH_CHECK(first != rows.end(), source_.path, " has no column of numbers");
    above_ = Rows(rows.begin(), first);
    body_ = Rows(first, std::find_if(rows.rbegin(), rows.rend(), is_data).base());
  }

  /// A row with a cell too many has most likely had a number cut in two at its comma.
  void check_widths() {
    if (!above_.empty()) width_ = std::max(width_, header_width());
    if (table_.separator != ',') return;
    for (const CsvRow& row : body_) {
      TORCH_CHECK(row.cells.size() <= width_ || !is_number(row.cells.back()), at(row), "has ",
                  row.cells.size(), " cells where others have ", width_, kCommaHint);
    }
  }

  [[nodiscard]] size_t header_width() const { return above_.back().cells.size(); }

  [[nodiscard]] std::string at(const CsvRow& row) const {
    return c10::str(source_.path, ", line ", row.line, ": ");
  }

  [[nodiscard]] std::string label(size_t column) const {
    for (auto row = above_.rbegin(); row != above_.rend(); ++row) {
      const std::string& name = row->cell(column);
      const bool is_unit = name.starts_with('(') || name.starts_with('[');
      if (row->cells.size() >= width_ && !name.empty() && !is_unit) return in_quotes(name);
    }
    return std::to_string(column + 1);
  }

  [[nodiscard]] std::string labels(const std::vector<size_t>& columns) const {
    std::string list;
    for (size_t i = 0; i < std::min(columns.size(), kMaxColumnsListed); ++i) {
      list += (i > 0 ? ", " : "") + label(columns[i]);
    }
    return columns.size() > kMaxColumnsListed ? list + ", ..." : list;
  }

  [[nodiscard]] std::vector<size_t> numeric_columns() const {
    std::vector<size_t> columns;
    for (size_t column = 0; column < width_; ++column) {
      const auto has_number = [&](const CsvRow& row) { return is_number(row.cell(column)); };
      if (2 * std::ranges::count_if(body_, has_number) >= std::ssize(body_))
        columns.push_back(column);
    }
    TORCH_CHECK(!columns.empty(), source_.path, " has no column of numbers");
    return columns;
  }

  /// Years, row numbers and constants go up by the same amount on every row.
  [[nodiscard]] bool is_counter(size_t column) const {
    const auto value = [&](size_t row) {
      return any_number(body_[row].cell(column)).value_or(NAN);
    };
    for (size_t row = 2; row < body_.size(); ++row) {
      const double rise = value(1) - value(0);
      if (!(std::abs(value(row) - value(row - 1) - rise) <= 1e-6 * std::abs(rise))) return false;
    }
    return body_.size() > 2;
  }

  [[nodiscard]] size_t only_candidate() const {
    const auto numeric = numeric_columns();
    auto candidates = numeric;
    std::erase_if(candidates, [&](size_t column) { return is_counter(column); });
    TORCH_CHECK(!candidates.empty(), source_.path, " has numbers only in columns that are constant",
                " or count up evenly; to fit one, give --column: ", labels(numeric));
    const bool may_be_cut = table_.separator == ',' && (above_.empty() || header_width() < width_);
    TORCH_CHECK(candidates.size() == 1, source_.path,
                " has several columns that could be the series; choose one with --column: ",
                labels(candidates), may_be_cut ? kCommaHint : "");
    return candidates.front();
  }

  [[nodiscard]] size_t named_column() const {
    const std::string& name = source_.column;
    for (const bool exact : {true, false}) {
      for (auto row = above_.rbegin(); row != above_.rend(); ++row) {
        if (row->cells.size() < width_) continue;
        std::vector<size_t> matches;
        for (size_t column = 0; column < row->cells.size(); ++column) {
          const std::string& cell = row->cells[column];
          if (exact ? cell == name : same_word(cell, name)) matches.push_back(column);
        }
        TORCH_CHECK(matches.size() <= 1, at(*row), "several columns are named ", in_quotes(name),
                    "; give --column a position, such as ", matches.front() + 1);
        if (!matches.empty()) return matches.front();
      }
    }
    for (size_t column = 0; column < width_; ++column) {
      if (name == std::to_string(column + 1)) return column;
    }
    TORCH_CHECK(false, source_.path, " has no column ", in_quotes(name),
                "; its columns of numbers are ", labels(numeric_columns()));
  }

  /// The first cell that can be read in only one way decides.
  [[nodiscard]] char find_mark(size_t column) const {
    const CsvRow* doubtful = nullptr;
    bool all_doubtful = true;
    for (const CsvRow& row : body_) {
      const auto with_point = cell_number(row.cell(column), '.');
      const auto with_comma = cell_number(row.cell(column), ',');
      if (with_point.has_value() != with_comma.has_value()) return with_point ? '.' : ',';
      if (with_point == with_comma) all_doubtful = false;
      if (with_point != with_comma && doubtful == nullptr) doubtful = &row;
    }
    if (doubtful == nullptr) return '.';
    const bool has_point = doubtful->cell(column).find('.') != std::string::npos;
    // Where every cell is like 1.234, the two readings differ in scale only, and so fit alike.
    TORCH_CHECK(all_doubtful || (has_point && table_.separator == ','), at(*doubtful),
                in_quotes(doubtful->cell(column)),
                " could have decimals or thousands; give --decimal point or --decimal comma");
    return has_point ? '.' : ',';
  }

  [[nodiscard]] std::vector<double> parse(size_t column, char mark) const {
    std::vector<double> values;
    for (const CsvRow& row : body_) {
      const std::string& cell = row.cell(column);
      TORCH_CHECK(!cell.empty(), at(row), "the series has a gap in column ", label(column));
      const auto value = cell_number(cell, mark);
      TORCH_CHECK(value, at(row), in_quotes(cell), " in column ", label(column), " is not a number",
                  is_number(cell) ? c10::str(" with '", mark, "' as its decimal mark") : "");
      values.push_back(*value);
    }
    return values;
  }

  static constexpr const char* kCommaHint =
      " (if its commas are inside numbers, give --separator semicolon)";

  const SeriesSource& source_;
  CsvTable table_;
  Rows above_;
  Rows body_;
  size_t width_ = 0;
};

}  // namespace

Series read_series(const SeriesSource& source) { return SeriesTable(source).read(); }

}  // namespace fracopt::app
