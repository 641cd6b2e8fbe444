#pragma once

#include <vector>

#include "linear/model.h"
#include "linear/scaling.h"

namespace fracopt::app {

inline constexpr size_t kMaxClasses = 10'000;
inline constexpr size_t kMaxWeights = 200'000'000;

/// Whether so many whole-number labels, so thinly spread, are more likely prices than classes.
bool look_like_quantities(const std::vector<double>& labels);

/// A file's rows as training sees them: renumbered, scaled, and with a last column of ones for
/// the intercept.
class TrainingSet {
 public:
  /// Refuses labels that do not suit the loss.
  TrainingSet(SparseRows file_rows, Loss loss, const Preparation& preparation);

  [[nodiscard]] const Task& task() const { return task_; }
  [[nodiscard]] const SparseRows& rows() const { return rows_; }
  [[nodiscard]] const ColumnNumbers& numbers() const { return numbers_; }
  [[nodiscard]] size_t width() const { return numbers_.indices().size() + (intercept_ ? 1 : 0); }
  [[nodiscard]] const double& squared_norm(size_t row) const { return squared_norms_[row]; }
  [[nodiscard]] bool has_wild_rows() const {
    return std::ranges::max(squared_norms_) > usual_squares_;
  }
  [[nodiscard]] double gradient_norm() const { return gradient_norm_; }

  /// The rows of one pass. Under the squared loss, a row with wild values would throw a step, so
  /// it comes several times, each with its share of the gradient.
  [[nodiscard]] const std::vector<uint32_t>& pass() const { return pass_; }

  /// A row's gradient is this times the row. It is clipped to a norm of G.
  [[nodiscard]] double slope(size_t row, size_t output, double value) const {
    double whole = slope_at(task_.loss, value, task_.target(output, rows_.labels[row]));
    if (is_wild(row) && !task_.classifies()) whole /= visits(row);
    const bool too_steep = whole * whole * squared_norms_[row] > gradient_norm_ * gradient_norm_;
    return too_steep ? std::copysign(gradient_norm_ / std::sqrt(squared_norms_[row]), whole)
                     : whole;
  }

  /// Scores a model of `rows()` on some of them. The loss is in the units of the file's labels.
  [[nodiscard]] Scores score(const LinearModel& model, std::span<const uint32_t> chosen) const;
  /// The loss on rows of `pass()` by which training is judged. A row with wild values counts for
  /// less, as it does in training.
  [[nodiscard]] double steady_loss(const LinearModel& model,
                                   std::span<const uint32_t> chosen) const;
  /// That of weights of 0, on all rows.
  [[nodiscard]] double untrained_loss() const;
  /// Turns a model of `rows()` into one of unscaled rows that `numbers()` has aligned.
  [[nodiscard]] LinearModel in_file_units(LinearModel model) const;

 private:
  [[nodiscard]] bool is_wild(size_t row) const { return squared_norms_[row] > usual_squares_; }
  [[nodiscard]] double visits(size_t row) const {
    return is_wild(row) && !task_.classifies() ? std::ceil(squared_norms_[row] / usual_squares_)
                                               : 1;
  }
  /// Adds the column of ones, scales the labels, and measures the rows.
  void complete_rows(double usual_size);

  Task task_;
  SparseRows rows_;
  bool intercept_;
  ColumnNumbers numbers_;
  FeatureScaling scaling_;
  Scaling label_scaling_;
  std::vector<double> squared_norms_;
  std::vector<uint32_t> pass_;
  /// The largest squared norm of a row, if its wild values were usual ones.
  double usual_squares_ = 0;
  double gradient_norm_;
};

}  // namespace fracopt::app
