#include "mnist/training.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cmath>

#include "mnist/random.h"

namespace fracopt::app {
namespace {

constexpr int64_t kCurvePoints = 100;

std::vector<int64_t> seeds_of(std::span<const Run> runs) {
  std::vector<int64_t> seeds(runs.size());
  std::ranges::transform(runs, seeds.begin(), &Run::seed);
  return seeds;
}

}  // namespace

double Recipe::bytes_per_run() const {
  const auto examples = static_cast<double>(std::max(batch_size, Networks::kMostEvaluatedAtOnce));
  double floats = 2 * static_cast<double>(steps);
  double inputs = 0;
  // The average, its rounding error, and the weights while it stands in for them.
  const double averaged = averaging.scheme == "last" ? 0 : 3;
  for (const int64_t width : architecture.widths) {
    // A weight has a gradient, two buffers and a temporary; an activation has two temporaries.
    floats += static_cast<double>(width) * ((5 + averaged) * inputs + 3 * examples);
    inputs = static_cast<double>(width);
  }
  return floats * sizeof(float);
}

Training::Training(const Recipe& recipe, const Examples& examples, std::span<const Run> runs)
    : recipe_(recipe),
      examples_(examples),
      distinct_seeds_(seeds_of(runs)),
      networks_(recipe.architecture, seeds_of(runs), examples.images.device()),
      optimizer_(runs, networks_.parameters(), recipe.optimizer, recipe.steps, recipe.averaging),
      history_(at::empty({recipe.steps, networks_.size(), 2}, examples.images.options())) {
  distinct_seeds_.erase(std::unique(distinct_seeds_.begin(), distinct_seeds_.end()),
                        distinct_seeds_.end());
}

at::Tensor Training::next_rows() {
  const int64_t steps_per_epoch = examples_.size() / recipe_.batch_size;
  const int64_t epoch = steps_taken() / steps_per_epoch;
  if (epoch != shuffled_epoch_) {
    std::vector<at::Tensor> shuffles;
    shuffles.reserve(distinct_seeds_.size());
    for (const int64_t seed : distinct_seeds_) {
      shuffles.push_back(
          at::randperm(examples_.size(), generator_for(Purpose::kShuffle, seed, epoch), at::kLong));
    }
    shuffled_rows_ = at::stack(shuffles).to(examples_.images.device());
    shuffled_epoch_ = epoch;
  }
  return shuffled_rows_.narrow(1, steps_taken() % steps_per_epoch * recipe_.batch_size,
                               recipe_.batch_size);
}

void Training::step() {
  const auto rows = next_rows();
  const auto flat = rows.flatten();
  const auto images = examples_.images.index_select(0, flat).unflatten(0, rows.sizes());
  const auto labels = examples_.labels.index_select(0, flat).view(rows.sizes());
  history_[steps_taken()].copy_(networks_.backpropagate(images, labels));
  optimizer_.step();
}

std::vector<std::vector<std::vector<double>>> Training::curves() const {
  const auto scores = history().cpu();
  const int64_t interval = (steps_taken() + kCurvePoints - 1) / kCurvePoints;
  std::vector<std::vector<std::vector<double>>> curves(networks_.size());
  for (int64_t first = 0; first < steps_taken(); first += interval) {
    const int64_t last = std::min(first + interval, steps_taken());
    const auto means =
        scores.slice(0, first, last).mean(0, false, at::kDouble).div_(recipe_.batch_size);
    const auto values = means.accessor<double, 2>();
    for (int64_t run = 0; run < networks_.size(); ++run) {
      const double loss = values[run][1];
      curves[run].push_back(
          {static_cast<double>(last), std::isfinite(loss) ? values[run][0] : NAN, loss});
    }
  }
  return curves;
}

}  // namespace fracopt::app
