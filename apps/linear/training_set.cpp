#include "linear/training_set.h"

#include <c10/util/Exception.h>

#include <map>
#include <ranges>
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

}  // namespace

bool look_like_quantities(const std::vector<double>& labels) {
  constexpr size_t kFewClasses = 10;
  constexpr size_t kManyClasses = 100;
  std::map<double, int64_t> counts;
  for (const double label : labels) {
    ++counts[label];
    if (counts.size() > kManyClasses) return true;
  }
  if (counts.size() <= kFewClasses) return false;
  const double span = counts.rbegin()->first - counts.begin()->first;
  return span > 2.0 * static_cast<double>(counts.size()) ||
         std::ranges::min(std::views::values(counts)) < 5;
}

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
  scaling_ = FeatureScaling(rows_, features, preparation, task_.classifies());
  if (!task_.classifies()) {
    Extent labels;
    for (const double label : rows_.labels) labels.add(label);
    label_scaling_ = labels.scaling(intercept_, preparation.scale);
  }
  complete_rows(preparation.scale ? 1 : INFINITY);

  if (gradient_norm_ > 0) return;
  const auto size = [](double label) { return std::abs(label); };
  const double slope = task_.classifies() ? 1 : size(std::ranges::max(rows_.labels, {}, size));
  const double longest = std::sqrt(usual_squares_);
  gradient_norm_ = slope * longest > 0 ? slope * longest : 1;
}

void TrainingSet::complete_rows(double usual_size) {
  SparseRows whole;
  whole.columns.reserve(rows_.values.size() + rows_.size());
  whole.values.reserve(rows_.values.size() + rows_.size());
  for (size_t row = 0; row < rows_.size(); ++row) {
    double squares = intercept_ ? 1 : 0;
    double usual_squares = squares;
    for (size_t i = rows_.starts[row]; i < rows_.starts[row + 1]; ++i) {
      const double value = rows_.values[i];
      whole.add_entry(rows_.columns[i], value);
      squares += value * value;
      usual_squares += std::min(value * value, usual_size);
    }
    if (intercept_) whole.add_entry(static_cast<uint32_t>(width() - 1), 1);
    whole.end_row(label_scaling_.apply(rows_.labels[row]));
    squared_norms_.push_back(squares);
    usual_squares_ = std::max(usual_squares_, usual_squares);
  }
  rows_ = std::move(whole);
  for (uint32_t row = 0; row < rows_.size(); ++row)
    pass_.insert(pass_.end(), static_cast<size_t>(visits(row)), row);
}

double TrainingSet::steady_loss(const LinearModel& model, std::span<const uint32_t> chosen) const {
  const auto weight = [&](uint32_t row) {
    return is_wild(row) && task_.classifies() ? std::sqrt(usual_squares_ / squared_norms_[row])
                                              : 1 / visits(row);
  };
  const double visits_per_row =
      static_cast<double>(pass_.size()) / static_cast<double>(rows_.size());
  return model.score(rows_, chosen, weight).loss * label_scaling_.spread * label_scaling_.spread *
         visits_per_row;
}

double TrainingSet::untrained_loss() const {
  double sum = 0;
  for (const double label : rows_.labels) sum += loss_at(task_.loss, 0, task_.target(0, label));
  return sum / static_cast<double>(rows_.size()) * label_scaling_.spread * label_scaling_.spread;
}

Scores TrainingSet::score(const LinearModel& model, std::span<const uint32_t> chosen) const {
  Scores scores = model.score(rows_, chosen);
  scores.loss *= label_scaling_.spread * label_scaling_.spread;
  return scores;
}

LinearModel TrainingSet::in_file_units(LinearModel model) const {
  for (size_t k = 0; k < model.weights.size(); ++k) {
    auto& weights = model.weights[k];
    for (double& weight : weights) weight *= label_scaling_.spread;
    model.intercepts[k] = label_scaling_.centre + (intercept_ ? weights.back() : 0);
    weights.resize(numbers_.indices().size());
    model.intercepts[k] += scaling_.undo(weights);
  }
  return model;
}

}  // namespace fracopt::app
