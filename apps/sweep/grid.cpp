#include "sweep/grid.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <span>

#include "cli/errors.h"
#include "cli/numbers.h"
#include "sweep/rate_search.h"

namespace fracopt::app {
namespace {

constexpr int64_t kMaxFirstSeed = 1'000'000'000;
constexpr int64_t kFirstSearchSeed = 2 * kMaxFirstSeed;

void sort_unique(std::vector<double>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

int64_t parts_of(int64_t total, int64_t most) { return (total + most - 1) / most; }

/// Calls `visit(first, count)` for each of `parts` near-equal parts of `total`.
void for_even_parts(int64_t total, int64_t parts, const auto& visit) {
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t first = total * part / parts;
    visit(first, total * (part + 1) / parts - first);
  }
}

/// Into how many parts one optimizer's seeds and cells are cut.
struct Cuts {
  int64_t seeds;
  int64_t cells;
};

Cuts choose_cuts(int64_t seeds, int64_t cells, const Description& description, int64_t processes) {
  const int64_t most_seeds =
      std::clamp<int64_t>(description.runs_per_batch / cells, 1, description.seeds_per_batch);
  const Cuts fewest{parts_of(seeds, most_seeds), parts_of(cells, description.runs_per_batch)};
  // Batches of one seed are small already. Left whole, they round as one process's do.
  if (description.seeds_per_batch == 1) return fewest;

  // Processes that the last round would leave idle allow smaller batches.
  const int64_t room = parts_of(fewest.seeds * fewest.cells, processes) * processes;
  const auto largest = [&](Cuts cuts) {
    return parts_of(seeds, cuts.seeds) * parts_of(cells, cuts.cells);
  };
  Cuts best = fewest;
  for (int64_t parts = fewest.cells; parts <= std::min(cells, room / fewest.seeds); ++parts) {
    const Cuts cuts{std::min(seeds, room / parts), parts};
    if (largest(cuts) < largest(best)) best = cuts;
  }
  return best;
}

std::vector<Run> with_seeds(std::span<const Run> cells, Seeds seeds) {
  std::vector<Run> runs;
  for (int64_t i = 0; i < seeds.count; ++i) {
    for (const auto& cell : cells) runs.emplace_back(cell).seed = seeds.first + i;
  }
  return runs;
}

}  // namespace

Grid::Grid(const Command& command)
    : command_(command),
      optimizers_(command.optimizers),
      orders_(command.orders),
      lr_(command.lr),
      seeds_{0, command.seeds},
      search_seeds_(command.search_seeds) {}

void Grid::declare(Flags& flags) {
  std::vector<std::string> names;
  names.reserve(command_.kinds.size());
  for (const auto& kind : command_.kinds) names.push_back(kind.name);
  flags.choices(command_.optimizer_column, "The optimizers to compare, separated by commas. Any of",
                optimizers_, names);
  flags.numbers("order",
                "Orders between 0 and 2: 1 is the ordinary optimizer, and a higher one speeds up "
                "weights that last moved little. A list a,b or a range start:stop:step",
                orders_, kOrders);
  const std::string fallback = lr_.empty() ? " (default: one for each optimizer)" : "";
  flags.text(
      "lr", "Learning rates as a list or range, or auto to tune them on validation data" + fallback,
      lr_);
  flags.numbers("delta", "Steps far below this size all get the same fractional factor", deltas_,
                kPositiveNormal);
  axes_.declare(flags);
  flags.integer("seeds", "Runs of each setting", seeds_.count, 1, kMaxRuns);
  flags.integer("first-seed", "The first run's seed", seeds_.first, 0, kMaxFirstSeed);
  flags.integer("search-seeds", "Runs of each rate that --lr auto tries", search_seeds_, 1,
                kMaxRuns);
}

void Grid::settle() {
  if (!lr_.empty() && !tuning()) {
    about("--lr", [&] {
      rates_ = parse_numbers(lr_);
      for (const double rate : rates_) {
        TORCH_CHECK(kNonNegative.contains(rate), rate, " is not ", kNonNegative.description);
      }
    });
    sort_unique(rates_);
    lr_ = format_numbers(rates_);
  }
  sort_unique(orders_);
  sort_unique(deltas_);
  const auto listed = std::exchange(optimizers_, {});
  for (const auto& kind : command_.kinds) {
    if (std::ranges::count(listed, kind.name) > 0) optimizers_.push_back(kind.name);
  }

  axes_.settle(optimizers_);

  double cells = 0;
  for (const auto& optimizer : optimizers_) {
    const size_t settings = is_fractional(optimizer) ? orders_.size() * deltas_.size() : 1;
    cells += static_cast<double>(settings * std::max<size_t>(rates_.size(), 1)) *
             static_cast<double>(axes_.choices(optimizer).size());
  }
  const int64_t trials = tuning() ? RateSearch::kMostRates * search_seeds_ : 0;
  const double most_runs = cells * static_cast<double>(seeds_.count + trials);
  TORCH_CHECK(most_runs <= kMaxRuns, "the grid needs ", tuning() ? "up to " : "",
              format_number(most_runs, 12), " runs, and the limit is ", kMaxRuns);
  runs_ = static_cast<int64_t>(cells) * seeds_.count;
}

void Grid::check_flags(const Flags& flags) const {
  // Scripts pass these to sweeps of every kind, so they are not refused.
  if (!tuning()) flags.ignore({"search-seeds"}, "without --lr auto");
  if (std::ranges::any_of(optimizers_, [&](const auto& name) { return is_fractional(name); }))
    return;
  const auto chosen = "--" + command_.optimizer_column + " " + join(optimizers_, ",");
  flags.ignore({"order", "delta"}, "on " + chosen);
  flags.refuse({"order-schedule", "rate-follows-order"}, "does not apply to " + chosen);
}

Seeds Grid::search_seeds() const { return {kFirstSearchSeed, search_seeds_}; }

bool Grid::is_fractional(const std::string& optimizer) const {
  return std::ranges::find(command_.kinds, optimizer, &OptimizerKind::name)->fractional;
}

std::vector<Run> Grid::cells(const Experiment& experiment) const {
  std::vector<Run> cells;
  for (const auto& optimizer : optimizers_) {
    const bool fractional = is_fractional(optimizer);
    const auto rates = rates_.empty() ? std::vector{experiment.default_rate(optimizer)} : rates_;
    const auto choices = axes_.choices(optimizer);
    for (const double order : fractional ? orders_ : std::vector{1.0}) {
      for (const double delta : fractional ? deltas_ : std::vector{0.0}) {
        for (const auto& choice : choices) {
          for (const double rate : rates)
            cells.push_back({optimizer, order, delta, rate, 0, choice});
        }
      }
    }
  }
  return cells;
}

std::vector<std::vector<Run>> plan_batches(const std::vector<Run>& cells, Seeds seeds,
                                           const Description& description, int64_t processes) {
  std::vector<std::vector<Run>> batches;
  for (auto begin = cells.begin(); begin != cells.end();) {
    const auto end = std::find_if(
        begin, cells.end(), [&](const Run& cell) { return cell.optimizer != begin->optimizer; });
    const Cuts cuts = choose_cuts(seeds.count, end - begin, description, processes);
    for_even_parts(seeds.count, cuts.seeds, [&](int64_t seed, int64_t seed_count) {
      for_even_parts(end - begin, cuts.cells, [&](int64_t cell, int64_t count) {
        batches.push_back(
            with_seeds({begin + cell, begin + cell + count}, {seeds.first + seed, seed_count}));
      });
    });
    begin = end;
  }
  return batches;
}

std::vector<int64_t> share_out(const std::vector<int64_t>& sizes, int64_t processes) {
  std::vector<size_t> largest_first(sizes.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::stable_sort(largest_first, std::greater(), [&](size_t i) { return sizes[i]; });

  std::set<std::pair<int64_t, int64_t>> loads;
  for (int64_t rank = 0; rank < std::min(processes, std::ssize(sizes)); ++rank)
    loads.emplace(0, rank);
  std::vector<int64_t> owners(sizes.size());
  for (const size_t i : largest_first) {
    const auto [load, rank] = loads.extract(loads.begin()).value();
    loads.emplace(load + sizes[i], rank);
    owners[i] = rank;
  }
  return owners;
}

}  // namespace fracopt::app
