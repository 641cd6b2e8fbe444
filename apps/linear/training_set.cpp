#include "linear/training_set.h"

#include <c10/util/Exception.h>

#include <set>

#include "cli/numbers.h"

namespace fracopt::app {
namespace {

std::vector<double> classes_of(const std::vector<double>& labels) {
  constexpr const char* kAdvice = "; for a regression give --loss squared";
  std::set<double> classes;
  for (const double label : labels) {
    classes.insert(label);
    TORCH_CHECK(classes.size() <= kMaxClasses, "it has more than ", kMaxClasses, " classes",
                kAdvice);
  }
  TORCH_CHECK(classes.size() > 1, "every row has the label ", format_number(labels[0]),
              ", and a classifier needs two classes");
  for (const double label : classes) {
    TORCH_CHECK(classes.size() == 2 || label == std::floor(label), "its ", classes.size(),
                " labels, such as ", format_number(label), ", do not look like classes", kAdvice);
  }
  return {classes.begin(), classes.end()};
}

struct Extent {
  size_t count = 0;
  double sum = 0;
  double low = INFINITY;
  double high = -INFINITY;

  void add(double value) {
    ++count;
    sum += value;
    low = std::min(low, value);
    high = std::max(high, value);
  }

  [[nodiscard]] Scaling scaling(bool centred, bool scaled) const {
    // The clamp keeps rounding from giving a constant a spread.
    const double centre = centred ? std::clamp(sum / static_cast<double>(count), low, high) : 0;
    const double spread = std::max(high - centre, centre - low);
    return {centre, scaled && spread > 1 / kMaxLibsvmNumber ? spread : 1};
  }
};

}  // namespace

TrainingSet::TrainingSet(SparseRows file_rows, Loss loss, const Preparation& preparation)
    : task_{loss},
      rows_(std::move(file_rows)),
      intercept_(preparation.intercept),
      gradient_norm_(preparation.gradient_norm) {
  if (task_.classifies()) task_.classes = classes_of(rows_.labels);
  for (uint32_t& column : rows_.columns) column = numbers_.add(column);
  const size_t features = numbers_.indices().size();
  TORCH_CHECK(features > 0, "no row has a feature other than 0");
  TORCH_CHECK(features * task_.outputs() <= kMaxWeights, "its features times its classes make ",
              features * task_.outputs(), " weights, and the limit is ", kMaxWeights);
  choose_scalings(preparation);
  apply_scalings();

  if (gradient_norm_ > 0) return;
  const auto size = [](double label) { return std::abs(label); };
  const double slope = task_.classifies() ? 1 : size(std::ranges::max(rows_.labels, {}, size));
  const double longest = std::sqrt(std::ranges::max(squared_norms_));
  gradient_norm_ = slope * longest > 0 ? slope * longest : 1;
}

void TrainingSet::choose_scalings(const Preparation& preparation) {
  std::vector<Extent> extents(numbers_.indices().size());
  for (size_t i = 0; i < rows_.values.size(); ++i) extents[rows_.columns[i]].add(rows_.values[i]);
  for (const Extent& extent : extents) {
    // Centring any other column would fill in its zeros.
    const bool centred = intercept_ && preparation.scale && extent.count == rows_.size();
    scalings_.push_back(extent.scaling(centred, preparation.scale));
  }
  if (task_.classifies()) return;
  Extent labels;
  for (const double label : rows_.labels) labels.add(label);
  label_scaling_ = labels.scaling(intercept_, preparation.scale);
}

void TrainingSet::apply_scalings() {
  SparseRows scaled;
  scaled.columns.reserve(rows_.values.size() + rows_.size());
  scaled.values.reserve(rows_.values.size() + rows_.size());
  for (size_t row = 0; row < rows_.size(); ++row) {
    double squares = intercept_ ? 1 : 0;
    for (size_t i = rows_.starts[row]; i < rows_.starts[row + 1]; ++i) {
      const double value = scalings_[rows_.columns[i]].apply(rows_.values[i]);
      scaled.add_entry(rows_.columns[i], value);
      squares += value * value;
    }
    if (intercept_) scaled.add_entry(static_cast<uint32_t>(scalings_.size()), 1);
    scaled.end_row(label_scaling_.apply(rows_.labels[row]));
    squared_norms_.push_back(squares);
  }
  rows_ = std::move(scaled);
}

Scores TrainingSet::score(const LinearModel& model, std::span<const uint32_t> chosen) const {
  Scores scores = model.score(rows_, chosen);
  scores.loss *= label_scaling_.spread * label_scaling_.spread;
  return scores;
}

LinearModel TrainingSet::in_file_units(LinearModel model) const {
  for (size_t k = 0; k < model.weights.size(); ++k) {
    auto& weights = model.weights[k];
    double& intercept = model.intercepts[k];
    intercept = label_scaling_.centre + (intercept_ ? weights.back() * label_scaling_.spread : 0);
    weights.resize(scalings_.size());
    for (size_t column = 0; column < weights.size(); ++column) {
      weights[column] *= label_scaling_.spread / scalings_[column].spread;
      intercept -= weights[column] * scalings_[column].centre;
    }
  }
  return model;
}

}  // namespace fracopt::app
