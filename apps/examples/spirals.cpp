#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn_like.h>
#include <ATen/ops/stack.h>
#include <torch/nn/modules/linear.h>

#include <numbers>

#include "sweep/experiment.h"

using namespace fracopt::app;

/// Tells two noisy spirals apart.
class Spirals : public Experiment {
 public:
  Command command() const override { return {"spirals", "Tells two noisy spirals apart."}; }

  void declare(Flags& flags) override {
    flags.integer("steps", "Steps of each run", steps_, 1, 1'000'000);
    settings_.declare(flags);
  }

  Description prepare(const Context& context) override {
    settings_.check(steps_);
    at::manual_seed(0);
    const auto turns = at::rand({3, kPoints}).sqrt();  // training, validation and test
    const auto labels = at::randint(2, {3, kPoints}, at::kLong);
    const auto angles = (2 * turns + labels) * std::numbers::pi;
    const auto points = 2 * at::stack({turns * angles.cos(), turns * angles.sin()}, 2);
    points_ = (points + 0.2 * at::randn_like(points)).to(context.device);
    labels_ = labels.to(context.device);
    return {.data = "two spirals",
            .fingerprint = fingerprint({points_, labels_}),
            .columns = {"validation_loss", "test_loss"},
            .curve_columns = {"train_loss"},
            .score = {"test_loss", /*higher_is_better=*/false},
            .validation = {"validation_loss", /*higher_is_better=*/false},
            .optimizer = &settings_};
  }

  double default_rate(const std::string& /*optimizer*/) const override { return 0.1; }

  // A batch is one run unless `prepare` asks for more, and the runner has seeded LibTorch for it.
  std::vector<Outcome> train(const Batch& batch) const override {
    torch::nn::Linear hidden(2, 32);
    torch::nn::Linear output(32, 2);
    hidden->to(points_.device());
    output->to(points_.device());
    const auto loss = [&](const at::Tensor& points, const at::Tensor& labels) {
      return at::cross_entropy_loss(output(hidden(points).relu()), labels);
    };

    BatchOptimizer optimizer(batch.runs,
                             {{hidden->weight, hidden->bias, output->weight, output->bias}},
                             settings_, steps_);
    Outcome outcome{.first_loss = loss(points_[0], labels_[0]).item<double>()};
    for (int64_t step = 1; step <= steps_; ++step) {
      const auto rows = at::randint(kPoints, {64}, labels_.options());
      const auto value = loss(points_[0].index_select(0, rows), labels_[0].index_select(0, rows));
      optimizer.optimizer().zero_grad();
      value.backward();
      optimizer.step();
      if (step % 10 == 0)
        outcome.curve.push_back({static_cast<double>(step), value.item<double>()});
    }
    outcome.values = {loss(points_[1], labels_[1]).item<double>(),
                      loss(points_[2], labels_[2]).item<double>()};
    outcome.last_loss = loss(points_[0], labels_[0]).item<double>();
    return {outcome};
  }

 private:
  static constexpr int64_t kPoints = 1000;

  int64_t steps_ = 500;
  OptimizerSettings settings_{.schedule = "cosine"};
  at::Tensor points_;
  at::Tensor labels_;
};

int main(int argc, char** argv) {
  Spirals experiment;
  return run_sweep(experiment, {argv, argv + argc});
}
