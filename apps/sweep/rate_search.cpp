#include "sweep/rate_search.h"

#include <algorithm>
#include <cmath>

#include "cli/numbers.h"

namespace fracopt::app {
namespace {

/// The positions between two rates of the first round: a factor of 4.
constexpr int kStride = 4;

}  // namespace

double RateSearch::rate_at(int position) const {
  return round_to_digits(middle_ * std::exp2(position / 2.0), 3);
}

std::pair<int64_t, double> RateSearch::rank(const Standing& trials) const {
  return {trials.excess_diverged(), -trials.summary(medians_)};
}

RateSearch::Tried::const_iterator RateSearch::best() const {
  return std::ranges::min_element(tried_, {},
                                  [&](const auto& entry) { return rank(entry.second); });
}

std::vector<int> RateSearch::next_positions() const {
  if (tried_.empty()) return {-2 * kStride, -kStride, 0, kStride, 2 * kStride};
  const auto winner = best();
  const int position = winner->first;
  if (const int lowest = tried_.begin()->first;
      position == lowest || rank(winner->second).first > 0) {
    return {lowest - 2 * kStride, lowest - kStride};
  }
  if (std::next(winner) == tried_.end()) return {position + kStride, position + 2 * kStride};

  int below = position - (position - std::prev(winner)->first) / 2;
  int above = position + (std::next(winner)->first - position) / 2;
  while (tried_.contains(below)) --below;
  while (tried_.contains(above)) ++above;
  return {below, above};
}

std::vector<double> RateSearch::next_rates() {
  std::vector<double> rates;
  for (const int position : next_positions()) {
    tried_[position] = {};
    rates.push_back(rate_at(position));
  }
  return rates;
}

void RateSearch::record(double rate, bool diverged, double merit) {
  auto& trials = tried_.at(static_cast<int>(std::lround(2 * std::log2(rate / middle_))));
  trials.scores.push_back(diverged ? -INFINITY : merit);
}

double RateSearch::best_rate() const { return rate_at(best()->first); }

bool RateSearch::settled() const {
  const auto winner = best();
  return rank(winner->second).first == 0 && winner != tried_.begin() &&
         std::next(winner) != tried_.end() && winner->first - std::prev(winner)->first <= 2 &&
         std::next(winner)->first - winner->first <= 2;
}

}  // namespace fracopt::app
