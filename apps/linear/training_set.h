#pragma once

#include <vector>

#include "linear/model.h"

namespace fracopt::app {

inline constexpr size_t kMaxClasses = 10'000;
inline constexpr size_t kMaxWeights = 200'000'000;

struct Preparation {
  bool intercept = true;
  bool scale = true;
  /// G, or 0 to take it from the data.
  double gradient_norm = 0;
};

/// Training sees `(x - centre) / spread`.
struct Scaling {
  double centre = 0;
  double spread = 1;

  [[nodiscard]] double apply(double value) const { return (value - centre) / spread; }
};

/// A file's rows as training sees them: renumbered, scaled, and with a last column of ones for
/// the intercept.
class TrainingSet {
 public:
  /// Refuses labels that do not suit the loss.
  TrainingSet(SparseRows file_rows, Loss loss, const Preparation& preparation);

  [[nodiscard]] const Task& task() const { return task_; }
  [[nodiscard]] const SparseRows& rows() const { return rows_; }
  [[nodiscard]] const ColumnNumbers& numbers() const { return numbers_; }
  [[nodiscard]] size_t width() const { return scalings_.size() + (intercept_ ? 1 : 0); }
  [[nodiscard]] const double& squared_norm(size_t row) const { return squared_norms_[row]; }
  [[nodiscard]] double gradient_norm() const { return gradient_norm_; }

  /// A row's gradient is this times the row. It is clipped to a norm of G.
  [[nodiscard]] double slope(size_t row, size_t output, double value) const {
    const double whole = slope_at(task_.loss, value, task_.target(output, rows_.labels[row]));
    const bool too_steep = whole * whole * squared_norms_[row] > gradient_norm_ * gradient_norm_;
    return too_steep ? std::copysign(gradient_norm_ / std::sqrt(squared_norms_[row]), whole)
                     : whole;
  }

  /// Scores a model of `rows()` on some of them. The loss is in the units of the file's labels.
  [[nodiscard]] Scores score(const LinearModel& model, std::span<const uint32_t> chosen) const;
  /// Turns a model of `rows()` into one of unscaled rows that `numbers()` has aligned.
  [[nodiscard]] LinearModel in_file_units(LinearModel model) const;

 private:
  void choose_scalings(const Preparation& preparation);
  void apply_scalings();

  Task task_;
  SparseRows rows_;
  bool intercept_;
  ColumnNumbers numbers_;
  std::vector<Scaling> scalings_;
  Scaling label_scaling_;
  std::vector<double> squared_norms_;
  double gradient_norm_;
};

}  // namespace fracopt::app
