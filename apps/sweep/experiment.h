#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "sweep/optimizers.h"
#include "sweep/run.h"

namespace fracopt::app {

/// How an experiment presents itself, and its defaults for the runner's flags.
struct Command {
  std::string name;
  std::string about;
  std::string examples = {};
  /// The name of the grid's first flag and column, and the values that it takes.
  std::string optimizer_column = "optimizer";
  std::vector<OptimizerKind> kinds = optimizer_kinds();

  std::vector<std::string> optimizers = {"frac-sgd"};
  std::vector<double> orders = {1.2};
  /// "auto" makes tuning the default.
  std::string lr = {};
  int64_t seeds = 1;
  int64_t search_seeds = 3;
  std::string device = "auto";
};

struct Context {
  c10::Device device;
  /// The runs that `runs.csv` will have.
  int64_t runs = 0;
  /// Whether `--lr auto` will search for rates first.
  bool tuning = false;
  const Flags& flags;
};

struct Score {
  std::string column;
  bool higher_is_better = true;
};

/// What an experiment records, and how its runs may be put together.
struct Description {
  /// The data in a few words, for people.
  std::string data;
  /// Tells this data from other data, so that their results never mix. See `fingerprint`.
  std::string fingerprint = {};

  /// The names of an outcome's values and curve values: letters, digits and underscores.
  std::vector<std::string> columns = {};
  std::vector<std::string> curve_columns = {};
  /// The column that runs are judged by.
  Score score = {};
  /// The column that `--lr auto` chooses by, never one of test data. It may be the score itself
  /// where each seed generates its own data. Without it, `--lr auto` is refused.
  Score validation = {};

  /// The most runs, and the most different seeds, that one call of `train` takes.
  int64_t runs_per_batch = 1;
  int64_t seeds_per_batch = 1;
  /// Lets several threads call `train` at once. It must then leave LibTorch's global random
  /// generator alone, which the runner otherwise seeds with each batch's first seed.
  bool concurrent = false;
  /// Calls `train` even for a finished batch, because it writes files of its own.
  bool always_train = false;

  /// The printed table's columns (default: all), whether it gives medians in place of means, and
  /// text to print below it.
  std::vector<std::string> table_columns = {};
  bool medians = false;
  std::string footer = {};
  /// Numbers for reports, which go into `config.json`.
  std::map<std::string, std::vector<double>> facts = {};
  /// What `BatchOptimizer` is given, so that `config.json` can state each optimizer's options.
  const OptimizerSettings* optimizer = nullptr;
};

/// Runs that are trained together. They share an optimizer and are sorted by seed. Each of their
/// seeds has the same orders, deltas and rates, in the same sequence.
struct Batch {
  std::span<const Run> runs;
  /// A trial of `--lr auto`, of which only the validation column is read.
  bool search = false;
  /// Takes the share of the batch that is done, from 0 to 1. Cheap, and optional.
  std::function<void(double)> progress;
};

/// A model and its data, for the runner to sweep. Its functions are called in this order.
class Experiment {
 public:
  virtual ~Experiment() = default;

  [[nodiscard]] virtual Command command() const = 0;

  /// Adds the experiment's own flags.
  virtual void declare(Flags& /*flags*/) {}

  /// Checks those flags and loads the data. Refuses bad input with `TORCH_CHECK`.
  virtual Description prepare(const Context& context) = 0;

  /// The rate when `--lr` is not given, and the middle of the search when it is `auto`.
  [[nodiscard]] virtual double default_rate(const std::string& optimizer) const = 0;

  /// Returns an outcome for each run. Other runs of the batch may change it by rounding only.
  [[nodiscard]] virtual std::vector<Outcome> train(const Batch& batch) const = 0;

  /// Does a job that is no sweep, if the flags ask for one, and returns true. Precedes `prepare`.
  virtual bool run_instead(const Context& /*context*/) { return false; }
};

/// Parses the arguments, runs the sweep, writes its results and prints its table. Returns the
/// process's exit status, having printed one line for any error.
int run_sweep(Experiment& experiment, Arguments arguments);

/// A checksum of the shapes and contents of CPU tensors.
std::string fingerprint(const std::vector<at::Tensor>& tensors);

}  // namespace fracopt::app
