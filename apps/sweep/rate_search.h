#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "sweep/standing.h"

namespace fracopt::app {

/// Looks for one setting's best rate among `middle · √2^k`, in rounds of a fixed size.
class RateSearch {
 public:
  static constexpr int64_t kFewestRounds = 3;
  static constexpr int64_t kMostRounds = 8;
  static constexpr int64_t kMostRates = 5 + 2 * (kMostRounds - 1);

  /// Rates are ranked by their `Standing`.
  explicit RateSearch(double middle, bool medians = false) : middle_(middle), medians_(medians) {}

  /// Five rates at first, then two: beyond the best if it lies at an edge, or else around it.
  /// While every rate has a diverged run, it goes lower.
  std::vector<double> next_rates();
  /// Records one seed's result. A higher merit is better.
  void record(double rate, bool diverged, double merit);

  [[nodiscard]] double best_rate() const;
  /// Whether the best rate never diverged, and has a worse one within a factor of 2 on each side.
  [[nodiscard]] bool settled() const;

 private:
  using Tried = std::map<int, Standing>;

  [[nodiscard]] double rate_at(int position) const;
  /// Its diverged runs and its loss: the lower the better.
  [[nodiscard]] std::pair<int64_t, double> rank(const Standing& trials) const;
  [[nodiscard]] Tried::const_iterator best() const;
  [[nodiscard]] std::vector<int> next_positions() const;

  double middle_;
  bool medians_;
  Tried tried_;
};

}  // namespace fracopt::app
