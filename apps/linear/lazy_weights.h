#pragma once

#include <vector>

#include "data/libsvm.h"

namespace fracopt::app {

/// Weights and their running average. Scaling the weights and updating the average only change
/// three numbers, so a step touches just the columns of its row:
///
///     weights = scale · base        average = offset_scale · offset + base_share · base
class LazyWeights {
 public:
  explicit LazyWeights(size_t width) : cells_(width) {}

  [[nodiscard]] double dot(const SparseRows& rows, size_t row) const {
    double sum = 0;
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      sum += cells_[rows.columns[i]].base * rows.values[i];
    }
    return sum * scale_;
  }

  /// Adds `factor` times the row to the weights, and leaves the average as it is.
  void add(const SparseRows& rows, size_t row, double factor) {
    const double to_base = factor / scale_;
    const double to_offset = -to_base * base_share_ / offset_scale_;
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      const double value = rows.values[i];
      Cell& cell = cells_[rows.columns[i]];
      cell.base += to_base * value;
      cell.offset += to_offset * value;
    }
  }

  void multiply(double factor) {
    scale_ *= factor;
    if (scale_ < kLeastScale) settle();
  }

  /// `average ← average + share · (weights − average)`. Only the first share may be 1, and must.
  void add_to_average(double share) {
    if (share < 1) offset_scale_ *= 1 - share;
    base_share_ += share * (scale_ - base_share_);
    averaging_ = true;
    if (offset_scale_ < kLeastOffsetScale) settle();
  }

  /// The average once it has begun, and until then the weights.
  [[nodiscard]] std::vector<double> result() const {
    std::vector<double> values;
    values.reserve(cells_.size());
    for (const Cell& cell : cells_) values.push_back(averaging_ ? average(cell) : weight(cell));
    return values;
  }

  [[gnu::always_inline]] void prefetch(uint32_t column) const {
    __builtin_prefetch(&cells_[column]);
  }

 private:
  struct Cell {
    double base = 0;
    double offset = 0;
  };

  /// The average's two terms cancel to about `scale_` of their size, which costs as many digits.
  static constexpr double kLeastScale = 1e-6;
  static constexpr double kLeastOffsetScale = 1e-100;

  [[nodiscard]] double weight(const Cell& cell) const { return scale_ * cell.base; }
  [[nodiscard]] double average(const Cell& cell) const {
    return offset_scale_ * cell.offset + base_share_ * cell.base;
  }

  /// Multiplies the three numbers in. It visits every column, but rarely.
  void settle() {
    for (Cell& cell : cells_) cell = {weight(cell), average(cell)};
    scale_ = offset_scale_ = 1;
    base_share_ = 0;
  }

  std::vector<Cell> cells_;
  double scale_ = 1;
  double offset_scale_ = 1;
  double base_share_ = 0;
  bool averaging_ = false;
};

}  // namespace fracopt::app
