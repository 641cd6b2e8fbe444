#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace fracopt::app {

/// Looks for one setting's best rate among `middle · √2^k`, in rounds of a fixed size.
class RateSearch {
 public:
  static constexpr int64_t kFewestRounds = 3;
  static constexpr int64_t kMostRounds = 8;
  static constexpr int64_t kMostRates = 5 + 2 * (kMostRounds - 1);

  /// With `medians`, a rate is judged by its median merit, in which a diverged run is the worst,
  /// and counts as diverging only if over a tenth of its runs do.
  explicit RateSearch(double middle, bool medians = false) : middle_(middle), medians_(medians) {}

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
    std::vector<double> merits;
  };
  using Tried = std::map<int, Trials>;

  [[nodiscard]] double rate_at(int position) const;
  /// Its diverged runs and its loss: the lower the better.
  [[nodiscard]] std::pair<int64_t, double> rank(const Trials& trials) const;
  [[nodiscard]] Tried::const_iterator best() const;
  [[nodiscard]] std::vector<int> next_positions() const;

  double middle_;
  bool medians_;
  Tried tried_;
};

}  // namespace fracopt::app
