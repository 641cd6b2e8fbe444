#include "ar/identify.h"

#include <ATen/ops/full.h>
#include <fracopt/frac_adagrad.h>

#include <algorithm>
#include <cmath>

#include "ar/estimates.h"

namespace fracopt::app {
namespace {

constexpr int64_t kStepsPerProgress = 4096;

/// Curves are recorded at steps that are evenly spaced on a logarithmic axis.
int64_t next_recorded_step(int64_t step, const ArTraining& training) {
  const auto points = static_cast<double>(training.points_per_decade);
  const double point = std::ceil(points * std::log10(static_cast<double>(step) + 0.5));
  return std::clamp<int64_t>(std::llround(std::pow(10, point / points)), step + 1, training.steps);
}

/// The runs of one batch: a parameter group for each setting, and in it a column for each seed.
class Identification {
 public:
  Identification(const ArProblem& problem, const ArTraining& training,
                 std::span<const Run> settings, int64_t seeds)
      : problem_(problem),
        coefficients_(problem.to_coefficients.mv(problem.reference).unsqueeze(1)),
        first_distance_(coefficients_.norm().item<double>()),
        reference_(problem.reference.size(0), seeds),
        outcomes_(settings.size() * seeds) {
    reference_.weights.copy_(problem.reference.unsqueeze(1));
    std::vector<std::vector<at::Tensor>> parameters;
    parameters.reserve(settings.size());
    for (size_t i = 0; i < settings.size(); ++i) {
      parameters.push_back({estimates_.emplace_back(problem.reference.size(0), seeds).weights});
    }
    optimizer_.emplace(settings, parameters, training.optimizer, training.steps,
                       training.averaging);
    adagrad_ = dynamic_cast<FracAdagrad*>(&optimizer_->optimizer());
  }

  void step(const double* sample) {
    reference_.observe(sample);
    for (Estimates& estimates : estimates_) estimates.observe(sample);
    optimizer_->step();
  }

  void record(int64_t step) {
    optimizer_->with_result([&] { record_weights(step); });
  }

  std::vector<Outcome> take_outcomes() { return std::move(outcomes_); }

 private:
  void record_weights(int64_t step) {
    for (size_t setting = 0; setting < estimates_.size(); ++setting) {
      const Estimates& estimates = estimates_[setting];
      const auto fitted = problem_.to_coefficients.mm(estimates.weights);
      const auto distances = fitted.sub(coefficients_).square_().sum(0).sqrt_();
      const auto accumulators = summed_accumulator(estimates.weights);
      const auto fitted_at = fitted.accessor<double, 2>();
      for (int64_t seed = 0; seed < fitted_at.size(1); ++seed) {
        Outcome& outcome = outcomes_[seed * estimates_.size() + setting];
        const double distance = distances.const_data_ptr<double>()[seed];
        auto& values = outcome.values;
        values.clear();
        for (int64_t lag = 0; lag < fitted_at.size(0); ++lag)
          values.push_back(fitted_at[lag][seed]);
        values.insert(values.end(),
                      {distance, estimates.summed_loss[seed] - reference_.summed_loss[seed],
                       estimates.peak_gradient[seed], accumulators.const_data_ptr<double>()[seed]});
        // The expected loss, if the lags were uncorrelated and as large as the noise.
        outcome.first_loss = 1 + first_distance_ * first_distance_;
        outcome.last_loss = 1 + distance * distance;
        auto& point = outcome.curve.emplace_back(values.size() + 1, static_cast<double>(step));
        std::ranges::copy(values, point.begin() + 1);
      }
    }
  }

  [[nodiscard]] at::Tensor summed_accumulator(const at::Tensor& weights) const {
    if (adagrad_ == nullptr) return at::full({weights.size(1)}, NAN, at::kDouble);
    return adagrad_->inspect(weights).buffers.at("accumulator").sum(0);
  }

  const ArProblem& problem_;
  at::Tensor coefficients_;
  double first_distance_;
  /// Never stepped: its losses are what regret subtracts.
  Estimates reference_;
  std::vector<Estimates> estimates_;
  std::optional<BatchOptimizer> optimizer_;
  FracAdagrad* adagrad_ = nullptr;
  std::vector<Outcome> outcomes_;
};

}  // namespace

std::vector<std::string> ar_columns(int64_t lags, const std::string& distance_name) {
  std::vector<std::string> names;
  for (int64_t lag = 1; lag <= lags; ++lag) names.push_back(c10::str("a", lag));
  names.insert(names.end(), {distance_name, "regret", "peak_gradient", "accumulator"});
  return names;
}

std::vector<Outcome> identify(const ArProblem& problem, const ArTraining& training,
                              const Batch& batch) {
  std::vector<int64_t> seeds;
  for (const Run& run : batch.runs) {
    if (seeds.empty() || seeds.back() != run.seed) seeds.push_back(run.seed);
  }
  const auto samples = problem.samples(seeds);
  Identification identification(
      problem, training, batch.runs.first(batch.runs.size() / seeds.size()), std::ssize(seeds));
  for (int64_t step = 0; step < training.steps;) {
    const int64_t recorded = batch.search ? training.steps : next_recorded_step(step, training);
    while (step < recorded) {
      identification.step(samples->next());
      if (++step % kStepsPerProgress == 0 && batch.progress) {
        batch.progress(static_cast<double>(step) / static_cast<double>(training.steps));
      }
    }
    identification.record(step);
  }
  return identification.take_outcomes();
}

}  // namespace fracopt::app
