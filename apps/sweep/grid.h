#pragma once

#include <string>
#include <vector>

#include "sweep/axes.h"
#include "sweep/experiment.h"

namespace fracopt::app {

inline constexpr int64_t kMaxRuns = 1'000'000;

/// The seeds `first` to `first + count - 1`.
struct Seeds {
  int64_t first = 0;
  int64_t count = 1;
};

/// The flags that span a sweep. A cell of the grid is a `Run` whose seed is not yet set.
class Grid {
 public:
  explicit Grid(const Command& command);

  void declare(Flags& flags);
  /// Follows parsing. Sorts the lists, drops repeats, and refuses a grid that is too large.
  void settle();
  /// Says which of the given flags have no effect on this grid.
  void check_flags(const Flags& flags) const;

  [[nodiscard]] bool tuning() const { return lr_ == "auto"; }
  [[nodiscard]] bool compares_rates() const { return tuning() || rates_.size() > 1; }
  [[nodiscard]] int64_t runs() const { return runs_; }
  [[nodiscard]] std::vector<std::string> axes() const { return axes_.names(); }
  [[nodiscard]] Seeds seeds() const { return seeds_; }
  /// Seeds that `seeds()` never includes.
  [[nodiscard]] Seeds search_seeds() const;
  /// Grouped by optimizer, with the experiment's default rates unless `--lr` lists some.
  [[nodiscard]] std::vector<Run> cells(const Experiment& experiment) const;

 private:
  [[nodiscard]] bool is_fractional(const std::string& optimizer) const;

  Command command_;
  std::vector<std::string> optimizers_;
  std::vector<double> orders_;
  std::vector<double> deltas_ = {1e-3};
  Axes axes_;
  std::string lr_;
  std::vector<double> rates_;
  Seeds seeds_;
  int64_t search_seeds_;
  int64_t runs_ = 0;
};

/// Cuts cells × seeds into batches that `processes` can share evenly. The result depends on these
/// arguments alone, so that every process of a sweep, and every restart, trains the same batches.
std::vector<std::vector<Run>> plan_batches(const std::vector<Run>& cells, Seeds seeds,
                                           const Description& description, int64_t processes = 1);

/// The rank that trains each batch, given their sizes, so that all ranks get about as many runs.
std::vector<int64_t> share_out(const std::vector<int64_t>& sizes, int64_t processes);

}  // namespace fracopt::app
