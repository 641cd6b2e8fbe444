#include "sweep/tables.h"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <tuple>

#include "cli/numbers.h"
#include "sweep/workers.h"

// No cell needs quoting: each is a number, or a name that the runner has checked.

namespace fracopt::app {
namespace {

std::string header(const Config& config) {
  std::string text = config.command.optimizer_column + ",order,delta,lr,seed";
  for (const auto& axis : config.axes) text += "," + axis;
  return text;
}

std::string cells(const Config& config, const Run& run) {
  std::string text =
      join({run.optimizer, format_number(run.order), run.delta > 0 ? format_number(run.delta) : "",
            format_number(run.lr), std::to_string(run.seed)},
           ",");
  for (const auto& axis : config.axes)
    text += "," + (run.options.contains(axis) ? format_number(run.options.at(axis)) : "");
  return text;
}

std::string cell(double value) { return std::isfinite(value) ? format_number(value, 12) : ""; }

}  // namespace

std::vector<Result> load_results(const ResultsFolder& folder,
                                 const std::vector<PlannedBatch>& batches) {
  std::vector<Result> results;
  std::map<std::string, size_t> optimizer_places;
  for (const auto& batch : batches) {
    auto finished = folder.load(batch);
    optimizer_places.emplace(batch.runs.front().optimizer, optimizer_places.size());
    for (size_t i = 0; i < batch.runs.size(); ++i) {
      auto& outcome = finished.outcomes[i];
      results.push_back({batch.runs[i], std::move(outcome.values), outcome.diverged,
                         finished.seconds / static_cast<double>(batch.runs.size())});
    }
  }
  std::ranges::sort(results, {}, [&](const Result& result) {
    const Run& run = result.run;
    return std::tie(optimizer_places.at(run.optimizer), run.order, run.delta, run.options, run.lr,
                    run.seed);
  });
  return results;
}

void write_results(std::ostream& out, const Config& config, const std::vector<Result>& results,
                   const std::vector<std::string>& columns) {
  std::vector<size_t> indices;
  indices.reserve(columns.size());
  for (const auto& column : columns) indices.push_back(column_index(config.description, column));
  out << header(config) << ",status," << join(columns, ",") << ",seconds\n";
  for (const auto& result : results) {
    out << cells(config, result.run) << (result.diverged ? ",diverged" : ",ok");
    for (const size_t index : indices) out << ',' << cell(result.values[index]);
    out << ',' << format_number(result.seconds, 4) << '\n';
  }
}

void write_curves(std::ostream& out, const Config& config, const ResultsFolder& folder,
                  const std::vector<PlannedBatch>& batches) {
  out << header(config) << ",step";
  for (const auto& column : config.description.curve_columns) out << ',' << column;
  out << '\n';
  for (const auto& batch : batches) {
    const auto finished = folder.load(batch);
    for (size_t i = 0; i < batch.runs.size(); ++i) {
      const auto run = cells(config, batch.runs[i]);
      std::string lines;
      for (const auto& row : finished.outcomes[i].curve) {
        lines += run;
        for (const double value : row) lines.append(",").append(cell(value));
        lines += '\n';
      }
      out << lines;
    }
  }
}

}  // namespace fracopt::app
