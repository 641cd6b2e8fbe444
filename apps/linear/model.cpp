#include "linear/model.h"

#include <numeric>

namespace fracopt::app {
namespace {

void compute_outputs(const LinearModel& model, const SparseRows& rows, size_t row,
                     std::vector<double>& outputs) {
  outputs = model.intercepts;
  for (size_t k = 0; k < outputs.size(); ++k) outputs[k] += dot(rows, row, model.weights[k].data());
}

}  // namespace

double Task::prediction(std::span<const double> outputs) const {
  if (!classifies()) return outputs[0];
  if (classes.size() == 2) return classes[outputs[0] > 0 ? 1 : 0];
  return classes[std::ranges::max_element(outputs) - outputs.begin()];
}

uint32_t ColumnNumbers::add(uint32_t index) {
  const auto [entry, added] = columns_.emplace(index, static_cast<uint32_t>(indices_.size()));
  if (added) indices_.push_back(index);
  return entry->second;
}

SparseRows ColumnNumbers::align(const SparseRows& rows) const {
  SparseRows aligned;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      const auto entry = columns_.find(rows.columns[i]);
      if (entry != columns_.end()) aligned.add_entry(entry->second, rows.values[i]);
    }
    aligned.end_row(rows.labels[row]);
  }
  return aligned;
}

std::vector<double> LinearModel::predict(const SparseRows& rows) const {
  std::vector<double> predictions(rows.size());
  std::vector<double> outputs;
  for (size_t row = 0; row < rows.size(); ++row) {
    compute_outputs(*this, rows, row, outputs);
    predictions[row] = task.prediction(outputs);
  }
  return predictions;
}

Scores LinearModel::score(const SparseRows& rows, std::span<const uint32_t> chosen,
                          const std::function<double(uint32_t)>& weight_of_loss) const {
  Scores sums;
  std::vector<double> outputs;
  for (const uint32_t row : chosen) {
    compute_outputs(*this, rows, row, outputs);
    const double label = rows.labels[row];
    const double weight = weight_of_loss ? weight_of_loss(row) : 1;
    for (size_t k = 0; k < outputs.size(); ++k) {
      sums.loss += weight * loss_at(task.loss, outputs[k], task.target(k, label));
    }
    sums.accuracy += task.prediction(outputs) == label ? 1 : 0;
  }
  const auto count = static_cast<double>(chosen.size());
  return {sums.loss / count / static_cast<double>(task.outputs()), sums.accuracy / count};
}

Scores LinearModel::score(const SparseRows& rows) const {
  return score(rows, all_rows(rows.size()));
}

std::vector<uint32_t> all_rows(size_t count) {
  std::vector<uint32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace fracopt::app
