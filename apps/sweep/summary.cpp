#include <algorithm>
#include <cmath>
#include <iomanip>
#include <ostream>
#include <span>
#include <sstream>

#include "cli/numbers.h"
#include "sweep/standing.h"
#include "sweep/tables.h"
#include "sweep/workers.h"

namespace fracopt::app {
namespace {

using Row = std::vector<std::string>;

std::string rounded(double value) {
  const bool ordinary = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e5);
  std::ostringstream text;
  text << (ordinary ? std::fixed : std::scientific) << std::setprecision(ordinary ? 4 : 2) << value;
  return text.str();
}

std::string summarize(const Standing& standing, bool medians) {
  const auto& values = standing.scores;
  if (values.empty()) return "-";
  const double summary = standing.summary(medians);
  if (std::isinf(summary)) return "diverged";
  if (medians || values.size() == 1) return rounded(summary);
  if (standing.diverged() > 0) return rounded(summary) + " (median)";
  double squares = 0;
  for (const double value : values) squares += (value - summary) * (value - summary);
  return rounded(summary) + " (" +
         rounded(std::sqrt(squares / static_cast<double>(values.size() - 1))) + ")";
}

Row summarize_setting(std::span<const Result> results, const Config& config, const Row& columns) {
  const auto& description = config.description;
  const Run& run = results.front().run;
  const bool fractional = run.delta > 0;
  Row row = {run.optimizer,
             fractional ? format_number(run.order) : "-",
             fractional ? format_number(run.delta) : "-",
             format_number(run.lr),
             std::to_string(results.size()),
             std::to_string(std::ranges::count(results, true, &Result::diverged))};
  for (size_t i = 0; i < config.axes.size(); ++i) {
    const auto found = run.options.find(config.axes[i]);
    row.insert(row.end() - 3, found == run.options.end() ? "-" : format_number(found->second));
  }
  for (const auto& column : columns) {
    const size_t index = column_index(description, column);
    const Score& score =
        column == description.score.column ? description.score : description.validation;
    Standing standing;
    for (const auto& result : results) {
      const double value = result.values[index];
      if (!result.diverged && std::isfinite(value)) standing.scores.push_back(value);
      if (result.diverged && column == score.column)
        standing.scores.push_back(score.higher_is_better ? -INFINITY : INFINITY);
    }
    row.push_back(summarize(standing, description.medians));
  }
  return row;
}

void print_aligned(std::ostream& out, const std::vector<Row>& rows) {
  std::vector<int> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
    }
  }
  for (const auto& row : rows) {
    out << std::left << std::setw(widths[0]) << row[0] << std::right;
    for (size_t i = 1; i < row.size(); ++i) out << std::setw(widths[i] + 2) << row[i];
    out << '\n';
  }
}

}  // namespace

void print_summary(std::ostream& out, const Config& config, const std::vector<Result>& results) {
  const auto& description = config.description;
  auto columns =
      description.table_columns.empty() ? description.columns : description.table_columns;
  std::erase_if(columns, [&](const std::string& column) {
    const size_t index = column_index(description, column);
    return std::ranges::none_of(
        results, [&](const Result& result) { return std::isfinite(result.values[index]); });
  });
  std::vector<Row> rows = {
      {config.command.optimizer_column, "order", "delta", "lr", "seeds", "diverged"}};
  rows[0].insert(rows[0].end() - 3, config.axes.begin(), config.axes.end());
  rows[0].insert(rows[0].end(), columns.begin(), columns.end());
  for (auto begin = results.begin(); begin != results.end();) {
    const auto end = std::find_if(begin, results.end(), [&](const Result& result) {
      return result.run.cell() != begin->run.cell();
    });
    rows.push_back(summarize_setting({begin, end}, config, columns));
    begin = end;
  }
  print_aligned(out, rows);

  const auto diverged = std::ranges::count(results, true, &Result::diverged);
  if (results.size() >= rows.size()) {
    out << (description.medians ? "Medians" : "Means (standard deviations)") << " over seeds.\n";
  }
  if (diverged > 0) {
    out << diverged << " of " << results.size() << " runs diverged. They count as the worst "
        << description.score.column << ", and are left out of other columns.\n";
  }
}

}  // namespace fracopt::app
