#pragma once

#include <c10/util/flat_hash_map.h>

#include <functional>
#include <span>
#include <vector>

#include "data/libsvm.h"
#include "linear/loss.h"

namespace fracopt::app {

/// What a model is asked for: a number, one of two classes, or one of many by one-versus-rest.
struct Task {
  Loss loss = Loss::kHinge;
  /// The labels in rising order. Empty for the squared loss.
  std::vector<double> classes = {};

  [[nodiscard]] bool classifies() const { return loss != Loss::kSquared; }
  [[nodiscard]] size_t outputs() const { return classes.size() > 2 ? classes.size() : 1; }

  /// Of two classes, the higher label is the positive one.
  [[nodiscard]] double target(size_t output, double label) const {
    if (!classifies()) return label;
    return label == classes[classes.size() > 2 ? output : 1] ? 1 : -1;
  }

  [[nodiscard]] double prediction(std::span<const double> outputs) const;
};

/// Numbers the indices that a file uses from 0, so that memory follows the data and not the
/// largest index.
class ColumnNumbers {
 public:
  /// Gives a new index the next column.
  uint32_t add(uint32_t index);
  /// Each column's index in the file.
  [[nodiscard]] const std::vector<uint32_t>& indices() const { return indices_; }
  /// Renumbers another file's rows, without the indices that were never added.
  [[nodiscard]] SparseRows align(const SparseRows& rows) const;

 private:
  ska::flat_hash_map<uint32_t, uint32_t> columns_;
  std::vector<uint32_t> indices_;
};

struct Scores {
  /// The mean over rows and outputs.
  double loss = 0;
  double accuracy = 0;
};

struct LinearModel {
  Task task;
  /// For each output, a weight for each column.
  std::vector<std::vector<double>> weights = {};
  std::vector<double> intercepts = {};

  [[nodiscard]] std::vector<double> predict(const SparseRows& rows) const;
  [[nodiscard]] Scores score(const SparseRows& rows, std::span<const uint32_t> chosen,
                             const std::function<double(uint32_t)>& weight_of_loss = {}) const;
  [[nodiscard]] Scores score(const SparseRows& rows) const;
};

inline double dot(const SparseRows& rows, size_t row, const double* weights) {
  double sum = 0;
  for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
    sum += weights[rows.columns[i]] * rows.values[i];
  }
  return sum;
}

/// The numbers from 0 to `count` - 1.
std::vector<uint32_t> all_rows(size_t count);

}  // namespace fracopt::app
