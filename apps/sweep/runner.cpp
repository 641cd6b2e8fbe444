#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>
#include <malloc.h>
#include <torch/cuda.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <iostream>
#include <set>
#include <tuple>

#include "cli/errors.h"
#include "sweep/experiment.h"
#include "sweep/grid.h"
#include "sweep/rate_search.h"
#include "sweep/tables.h"
#include "sweep/workers.h"

namespace fracopt::app {
namespace {

/// Finished batches are on disk already, so there is nothing to save.
void explain_interrupt(int signal) {
  constexpr std::string_view kMessage = "\nfracopt: interrupted; the same command carries on\n";
  std::ignore = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// By default glibc returns a step's temporary tensors to the kernel, and faults them in again.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

void check_names(const Config& config, const std::vector<std::string>& columns) {
  std::set<std::string> taken = {
      config.command.optimizer_column, "order", "delta", "lr", "seed", "status", "seconds", "step"};
  taken.insert(config.axes.begin(), config.axes.end());
  for (const auto& name : columns) {
    const bool plain = std::ranges::all_of(
        name, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
    TORCH_CHECK(plain && !name.empty() && taken.insert(name).second, "the column name '", name,
                "' is taken, or is not letters, digits and underscores");
  }
}

void check_description(const Config& config) {
  const auto& description = config.description;
  check_names(config, description.columns);
  check_names(config, description.curve_columns);
  column_index(description, description.score.column);
  for (const auto& column : description.table_columns) column_index(description, column);
  TORCH_CHECK(description.runs_per_batch > 0 && description.seeds_per_batch > 0,
              "the experiment's batches must hold at least one run and one seed");
  if (config.context.tuning) {
    TORCH_CHECK(!description.validation.column.empty(), "--lr auto needs validation data");
    column_index(description, description.validation.column);
  }
}

/// One sweep, from its grid to its tables.
class Sweep {
 public:
  Sweep(const Experiment& experiment, const Config& config, const std::string& out, Rank rank,
        int64_t threads)
      : config_(config),
        rank_(rank),
        folder_(out, config),
        workers_(experiment, config.description, folder_, rank, threads) {}

  /// Gives each cell its best rate. All cells get the same number of trials.
  void tune(std::vector<Run>& cells, Seeds seeds) {
    std::vector<RateSearch> searches;
    searches.reserve(cells.size());
    for (const auto& cell : cells) searches.emplace_back(cell.lr, config_.description.medians);
    for (int64_t round = 1; round <= RateSearch::kMostRounds; ++round) {
      search_round(round, cells, seeds, searches);
      const bool settled = std::ranges::all_of(searches, &RateSearch::settled);
      if (settled && round >= RateSearch::kFewestRounds) break;
    }
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i].lr = searches[i].best_rate();
      if (searches[i].settled()) continue;
      warnings_ += c10::str("The search did not settle for ", cells[i].optimizer, " at order ",
                            cells[i].order, ": a better rate than ", cells[i].lr, " may exist.\n");
    }
  }

  void finish(const std::vector<Run>& cells, Seeds seeds) {
    const auto stage = plan("runs", /*search=*/false, cells, seeds);
    workers_.train_own_share(stage);
    if (rank_.index != 0) return;
    workers_.await_others(stage);

    const auto& description = config_.description;
    const auto results = load_results(folder_, stage.batches);
    if (!trials_.empty()) {
      write_atomically(folder_.path() / "search.csv", [&](std::ostream& out) {
        write_results(out, config_, load_results(folder_, trials_),
                      {description.validation.column});
      });
    }
    write_atomically(folder_.path() / "curves.csv", [&](std::ostream& out) {
      write_curves(out, config_, folder_, stage.batches);
    });
    // Last, so that it marks a complete folder.
    write_atomically(folder_.path() / "runs.csv", [&](std::ostream& out) {
      write_results(out, config_, results, description.columns);
    });

    std::cout << "Data: " << description.data << "\nDevice: " << config_.context.device << "\n\n";
    print_summary(std::cout, config_, results);
    std::cout << warnings_ << description.footer;
    if (!description.footer.empty() && !description.footer.ends_with('\n')) std::cout << '\n';
    std::cout << "\nResults: " << folder_.path().string() << '\n';
  }

 private:
  Stage plan(std::string name, bool search, const std::vector<Run>& cells, Seeds seeds) {
    Stage stage{std::move(name), search, {}};
    for (auto& runs : plan_batches(cells, seeds, config_.description, folder_.processes())) {
      stage.batches.push_back({batches_planned_++, std::move(runs)});
    }
    return stage;
  }

  void search_round(int64_t round, const std::vector<Run>& cells, Seeds seeds,
                    std::vector<RateSearch>& searches) {
    const auto key = [](const Run& run) {
      return std::tuple(run.optimizer, run.order, run.delta, run.options);
    };
    std::map<decltype(key(Run())), RateSearch*> search_of;
    std::vector<Run> candidates;
    for (size_t i = 0; i < cells.size(); ++i) {
      search_of[key(cells[i])] = &searches[i];
      for (const double rate : searches[i].next_rates())
        candidates.emplace_back(cells[i]).lr = rate;
    }

    const auto stage = plan(c10::str("rate search ", round), /*search=*/true, candidates, seeds);
    workers_.train_own_share(stage);
    workers_.await_others(stage);
    trials_.insert(trials_.end(), stage.batches.begin(), stage.batches.end());

    const auto& validation = config_.description.validation;
    const size_t column = column_index(config_.description, validation.column);
    for (const auto& result : load_results(folder_, stage.batches)) {
      const double merit = (validation.higher_is_better ? 1 : -1) * result.values[column];
      search_of.at(key(result.run))->record(result.run.lr, result.diverged, merit);
    }
  }

  const Config& config_;
  Rank rank_;
  ResultsFolder folder_;
  Workers workers_;
  int64_t batches_planned_ = 0;
  std::vector<PlannedBatch> trials_;
  std::string warnings_;
};

void run(Experiment& experiment, Arguments arguments) {
  const Command command = experiment.command();
  Grid grid(command);
  std::string out;
  std::string device_name = command.device;
  int64_t threads = at::get_num_threads();

  Flags flags(arguments.front(), command.about, command.examples);
  flags.section("Grid");
  grid.declare(flags);
  flags.section("Experiment");
  experiment.declare(flags);
  flags.section("Running");
  flags
      .text("out", "The results folder (default: one under results/, named after the settings)",
            out)
      .incidental();
  flags
      .text("device", "Where to train: auto (a GPU if there is one), cpu, cuda or cuda:N",
            device_name)
      .incidental();
  flags.integer("threads", "CPU threads of each process", threads, 1, 1024).incidental();
  if (!flags.parse(arguments)) return;
  grid.settle();
  for (auto& flag : flags.all()) {
    if (flag.given || flag.when_tuned.empty() || !grid.compares_rates()) continue;
    flag.former = std::exchange(*std::get<std::string*>(flag.variable), flag.when_tuned);
  }
  keep_former_defaults(out, flags);

  const Rank rank = Rank::from_environment();
  Context context{c10::kCPU, grid.runs(), grid.tuning(), flags};
  about("--device", [&] {
    const int64_t gpus = device_name == "cpu" ? 0 : int64_t{torch::cuda::device_count()};
    context.device = choose_device(device_name, rank, gpus);
  });
  const c10::DeviceGuard on_device(context.device);
  at::set_num_threads(static_cast<int>(threads));
  keep_freed_memory();
  if (experiment.run_instead(context)) return;

  grid.check_flags(flags);
  // The data must not depend on the thread count, even by rounding.
  at::set_num_threads(1);
  const Description description = experiment.prepare(context);
  const Config config{command, arguments, context, description, rank.count, grid.axes()};
  check_description(config);
  auto cells = grid.cells(experiment);
  Sweep sweep(experiment, config, out, rank, threads);
  std::signal(SIGINT, explain_interrupt);
  if (grid.tuning()) sweep.tune(cells, grid.search_seeds());
  sweep.finish(cells, grid.seeds());
}

}  // namespace

int run_sweep(Experiment& experiment, Arguments arguments) {
  return report_errors([&] { run(experiment, arguments); });
}

}  // namespace fracopt::app
