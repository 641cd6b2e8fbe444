#include "linear/scaling.h"

#include <algorithm>
#include <ranges>

namespace fracopt::app {
namespace {

/// A value is usual within this many median deviations of the median.
constexpr double kUsualDeviations = 8;
/// Fewer values do not show what is usual, and more than a thousand are not needed.
constexpr size_t kFewestValues = 20;
constexpr size_t kMostSampled = 1000;
/// Finding a partner takes a pass over the data.
constexpr size_t kMostSheared = 100;
constexpr int kMostPartners = 3;
constexpr double kLeastExplained = 0.8;

std::vector<Extent> extents_of(const SparseRows& rows, size_t features) {
  std::vector<Extent> extents(features);
  for (size_t i = 0; i < rows.values.size(); ++i) extents[rows.columns[i]].add(rows.values[i]);
  return extents;
}

std::vector<double> summed_squares(const SparseRows& rows, const std::vector<Scaling>& scalings) {
  std::vector<double> sums(scalings.size());
  for (size_t i = 0; i < rows.values.size(); ++i) {
    const double value = scalings[rows.columns[i]].apply(rows.values[i]);
    sums[rows.columns[i]] += value * value;
  }
  return sums;
}

struct WildColumn {
  uint32_t column;
  /// Brings the usual values within ±1.
  Scaling usual;
  /// The farthest value's size after that.
  double reach;
};

/// What is usual follows from the distinct values, so that a code for "missing" counts once however
/// often it occurs. The wildest column comes first.
std::vector<WildColumn> wild_columns(const SparseRows& rows, const std::vector<Extent>& extents) {
  std::vector<std::vector<double>> samples(extents.size());
  std::vector<size_t> seen(extents.size());
  for (size_t i = 0; i < rows.values.size(); ++i) {
    const uint32_t column = rows.columns[i];
    const size_t count = extents[column].count;
    if (count >= kFewestValues && seen[column]++ % (count / kMostSampled + 1) == 0)
      samples[column].push_back(rows.values[i]);
  }
  std::vector<WildColumn> wild;
  for (uint32_t column = 0; column < extents.size(); ++column) {
    auto& values = samples[column];
    if (values.empty()) continue;
    values.insert(values.end(), {extents[column].low, extents[column].high});
    if (extents[column].count < rows.size()) values.push_back(0);
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    const double centre = values[values.size() / 2];
    const double farthest = std::max(values.back() - centre, centre - values.front());
    for (double& value : values) value = std::abs(value - centre);
    std::ranges::sort(values);
    const double spread = kUsualDeviations * values[values.size() / 2];
    if (farthest > spread && spread > 1 / kMaxLibsvmNumber)
      wild.push_back({column, {centre, spread}, farthest / spread});
  }
  std::ranges::stable_sort(wild, std::greater(), &WildColumn::reach);
  return wild;
}

/// Writes out the zeros of these columns, and puts them first in every row.
void fill_in(SparseRows& rows, const std::vector<uint32_t>& columns, size_t features) {
  std::vector<int64_t> places(features, -1);
  for (size_t place = 0; place < columns.size(); ++place)
    places[columns[place]] = static_cast<int64_t>(place);
  SparseRows filled;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const uint32_t column : columns) filled.add_entry(column, 0);
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      if (const int64_t place = places[rows.columns[i]]; place >= 0) {
        filled.values[filled.starts.back() + place] = rows.values[i];
      } else {
        filled.add_entry(rows.columns[i], rows.values[i]);
      }
    }
    filled.end_row(rows.labels[row]);
  }
  rows = std::move(filled);
}

/// The wild columns that are worth centring though they have zeros: those that have few, and while
/// the non-zeros no more than double, those whose usual values are far from 0.
std::vector<uint32_t> worth_filling(const SparseRows& rows, const std::vector<Extent>& extents) {
  std::vector<uint32_t> columns;
  size_t room = rows.values.size() + rows.size();
  for (const auto& [column, usual, reach] : wild_columns(rows, extents)) {
    const size_t zeros = rows.size() - extents[column].count;
    if (zeros > room || (2 * zeros > rows.size() && std::abs(usual.apply(0)) <= 1)) continue;
    room -= zeros;
    columns.push_back(column);
  }
  return columns;
}

}  // namespace

void Extent::add(double value) {
  ++count;
  sum += value;
  low = std::min(low, value);
  high = std::max(high, value);
}

Scaling Extent::scaling(bool centred, bool scaled) const {
  // The clamp keeps rounding from giving a constant a spread.
  const double centre = centred ? std::clamp(sum / static_cast<double>(count), low, high) : 0;
  const double spread = std::max(high - centre, centre - low);
  return {centre, scaled && spread > 1 / kMaxLibsvmNumber ? spread : 1};
}

FeatureScaling::FeatureScaling(SparseRows& rows, size_t features, const Preparation& preparation,
                               bool classifies)
    : scalings_(features) {
  if (!preparation.scale) return;
  auto extents = extents_of(rows, features);
  const auto filled = preparation.robust && preparation.intercept ? worth_filling(rows, extents)
                                                                  : std::vector<uint32_t>();
  if (!filled.empty()) {
    fill_in(rows, filled, features);
    std::vector<bool> waiting(features);
    for (const uint32_t column : filled) waiting[column] = true;
    for (size_t place = 0; place < std::min(filled.size(), kMostSheared); ++place) {
      for (int partners = 0; partners < kMostPartners && shear(rows, place, waiting);) ++partners;
      waiting[filled[place]] = false;
    }
    extents = extents_of(rows, features);
  }

  // Centring any other column would fill in its zeros.
  const auto is_centred = [&](size_t column) {
    return preparation.intercept && extents[column].count == rows.size();
  };
  for (size_t column = 0; column < features; ++column)
    scalings_[column] = extents[column].scaling(is_centred(column), true);
  if (preparation.robust) {
    const auto squares = summed_squares(rows, scalings_);
    for (const auto& [column, usual, reach] : wild_columns(rows, extents)) {
      // Least squares has to fit the unusual values too, and a classifier need only get their sign.
      if (classifies) {
        scalings_[column] =
            is_centred(column) ? usual : Scaling{0, std::abs(usual.centre) + usual.spread};
      } else {
        scalings_[column].spread *= std::min(
            1.0, 3 * std::sqrt(squares[column] / static_cast<double>(extents[column].count)));
      }
    }
  }
  for (size_t i = 0; i < rows.values.size(); ++i)
    rows.values[i] = scalings_[rows.columns[i]].apply(rows.values[i]);
}

/// A column that marks the rows with a missing-value code, or has a code in the same rows, nearly
/// repeats the coded column. Taking that partner out leaves what the usual values have to say.
bool FeatureScaling::shear(SparseRows& rows, size_t place, const std::vector<bool>& waiting) {
  const auto count = static_cast<double>(rows.size());
  const uint32_t column = rows.columns[place];
  const auto extents = extents_of(rows, scalings_.size());
  const auto mean = [&](uint32_t each) { return extents[each].sum / count; };
  std::vector<double> squares(extents.size());
  std::vector<double> products(extents.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const double own = rows.values[rows.starts[row] + place] - mean(column);
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      const uint32_t other = rows.columns[i];
      const double deviation = rows.values[i] - mean(other);
      squares[other] += deviation * deviation;
      products[other] += own * (extents[other].count == rows.size() ? deviation : rows.values[i]);
    }
  }

  Shear best{column, column, 0};
  double most_explained = kLeastExplained * squares[column];
  for (uint32_t other = 0; other < extents.size(); ++other) {
    const auto zeros = static_cast<double>(rows.size() - extents[other].count);
    const double share = products[other] / (squares[other] + zeros * mean(other) * mean(other));
    const double explained = share * products[other];
    if (waiting[other] || !(explained > most_explained)) continue;
    most_explained = explained;
    best = {column, other, share};
  }
  if (best.partner == column) return false;
  Extent rest;
  for (size_t row = 0; row < rows.size(); ++row) {
    double& value = rows.values[rows.starts[row] + place];
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      if (rows.columns[i] == best.partner) value -= best.share * rows.values[i];
    }
    rest.add(value);
  }
  // Only rounding is left of a column that repeats another, and scaling must not magnify that.
  if (rest.high - rest.low < 1e-11 * std::max(extents[column].high, -extents[column].low)) {
    for (size_t row = 0; row < rows.size(); ++row) rows.values[rows.starts[row] + place] = 0;
  }
  shears_.push_back(best);
  return true;
}

double FeatureScaling::undo(std::vector<double>& weights) const {
  double constant = 0;
  for (size_t column = 0; column < weights.size(); ++column) {
    weights[column] /= scalings_[column].spread;
    constant -= weights[column] * scalings_[column].centre;
  }
  for (const auto& [column, partner, share] : std::views::reverse(shears_))
    weights[partner] -= share * weights[column];
  return constant;
}

}  // namespace fracopt::app
