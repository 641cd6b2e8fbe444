#pragma once

#include <cmath>
#include <vector>

#include "data/libsvm.h"

namespace fracopt::app {

/// Training sees `(x - centre) / spread`.
struct Scaling {
  double centre = 0;
  double spread = 1;

  [[nodiscard]] double apply(double value) const { return (value - centre) / spread; }
};

/// The count, sum and range of some values.
struct Extent {
  size_t count = 0;
  double sum = 0;
  double low = INFINITY;
  double high = -INFINITY;

  void add(double value);
  /// Brings the values within ±1.
  [[nodiscard]] Scaling scaling(bool centred, bool scaled) const;
};

struct Preparation {
  bool intercept = true;
  bool scale = true;
  /// Whether scaling attends to wild columns: those with values far from their usual ones.
  bool robust = true;
  /// G, or 0 to take it from the data.
  double gradient_norm = 0;
};

/// A change of a file's features that makes training quick. It is linear, so the best model is the
/// same, and it at most about doubles the non-zeros.
class FeatureScaling {
 public:
  FeatureScaling() = default;
  /// Changes `rows`, whose columns are below `features`. All values come within ±1 but the unusual
  /// ones of wild columns.
  FeatureScaling(SparseRows& rows, size_t features, const Preparation& preparation,
                 bool classifies);

  /// Turns weights on the changed rows into weights on the file's. Returns the constant term.
  double undo(std::vector<double>& weights) const;

 private:
  /// `column` lost `share` times `partner`.
  struct Shear {
    uint32_t column;
    uint32_t partner;
    double share;
  };

  bool shear(SparseRows& rows, size_t place, const std::vector<bool>& waiting);

  std::vector<Shear> shears_;
  std::vector<Scaling> scalings_;
};

}  // namespace fracopt::app
