#pragma once

#include <span>
#include <vector>

#include "mnist/dataset.h"
#include "mnist/networks.h"
#include "sweep/optimizers.h"

namespace fracopt::app {

/// What the runs of an MNIST sweep share.
struct Recipe {
  Architecture architecture;
  OptimizerSettings optimizer = {.weight_decay = 1e-4};
  Averaging averaging = {};
  int64_t steps = 300;
  int64_t batch_size = 200;

  /// An upper estimate of the memory that one run takes.
  [[nodiscard]] double bytes_per_run() const;
};

double default_mnist_rate(const std::string& optimizer, const Recipe& recipe);

/// A batch of runs in progress. A step leaves everything on the device and waits for nothing.
class Training {
 public:
  Training(const Recipe& recipe, const Examples& examples, std::span<const Run> runs);

  void step();
  [[nodiscard]] int64_t steps_taken() const { return optimizer_.steps(); }

  /// For each run, at most 100 rows of a step, and the mean accuracy and loss of the minibatches
  /// since the row before.
  [[nodiscard]] std::vector<std::vector<std::vector<double>>> curves() const;

  Networks& networks() { return networks_; }
  BatchOptimizer& optimizer() { return optimizer_; }
  /// [step, run, 2]: each minibatch's right answers and summed loss, before its step.
  [[nodiscard]] at::Tensor history() const { return history_.slice(0, 0, steps_taken()); }

 private:
  /// [seed, example]: the rows of the next minibatches.
  at::Tensor next_rows();

  const Recipe& recipe_;
  const Examples& examples_;
  std::vector<int64_t> distinct_seeds_;
  Networks networks_;
  BatchOptimizer optimizer_;
  at::Tensor history_;
  int64_t shuffled_epoch_ = -1;
  at::Tensor shuffled_rows_;
};

}  // namespace fracopt::app
