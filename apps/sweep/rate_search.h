#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace fracopt::app {

/// Looks for one setting's best rate among `middle · √2^k`, in rounds of a fixed size.
class RateSearch {
 public:
  static constexpr int64_t kFewestRounds = 3;
  static constexpr int64_t kMostRounds = 8;
  static constexpr int64_t kMostRates = 5 + 2 * (kMostRounds - 1);

  explicit RateSearch(double middle) : middle_(middle) {}

  /// Five rates at first, then two: beyond the best if it lies at an edge, or else around it.
  /// While every rate has a diverged run, it goes lower.
  std::vector<double> next_rates();
  /// Records one seed's result. A higher merit is better.
  void record(double rate, bool diverged, double merit);

  /// Of the rates with the fewest diverged runs, the one with the best mean merit.
  [[nodiscard]] double best_rate() const;
  /// Whether the best rate never diverged, and has a worse one within a factor of 2 on each side.
  [[nodiscard]] bool settled() const;

 private:
  struct Trials {
    int64_t diverged = 0;
    double total_merit = 0;
  };
  using Tried = std::map<int, Trials>;

  [[nodiscard]] double rate_at(int position) const;
  [[nodiscard]] Tried::const_iterator best() const;
  [[nodiscard]] std::vector<int> next_positions() const;

  double middle_;
  Tried tried_;
};

}  // namespace fracopt::app
