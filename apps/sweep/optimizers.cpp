#include "sweep/optimizers.h"

#include <fracopt/fracopt.h>
#include <torch/optim/adagrad.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/sgd.h>
#include <torch/serialize/archive.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "sweep/baselines.h"

namespace fracopt::app {
namespace {

namespace optim = torch::optim;
using Parameters = std::vector<std::vector<at::Tensor>>;

template <class Options>
Options fractional(const Run& run, const OptimizerSettings& settings) {
  Options options = Options(run.lr).order(run.order);
  if constexpr (requires { Options::paper(run.lr, run.order); }) {
    if (settings.schedule == "paper") options = Options::paper(run.lr, run.order);
  }
  if constexpr (requires { options.delta_in_accumulator(); }) {
    options.delta_in_accumulator() |= settings.delta_in_accumulator;
  }
  return options.delta(run.delta).weight_decay(settings.weight_decay);
}

template <class Options>
Options baseline(const Run& run, const OptimizerSettings& settings) {
  return Options(run.lr).weight_decay(settings.weight_decay);
}

optim::SGDOptions momentum(const Run& run, const OptimizerSettings& settings) {
  return baseline<optim::SGDOptions>(run, settings).momentum(0.9);
}

template <class Optimizer, auto options_for>
std::unique_ptr<optim::Optimizer> make(std::span<const Run> runs, const Parameters& parameters,
                                       const OptimizerSettings& settings) {
  std::vector<optim::OptimizerParamGroup> groups(parameters.begin(), parameters.end());
  auto optimizer = std::make_unique<Optimizer>(groups, options_for(runs[0], settings));
  // LibTorch's constructors would take a group's option that equals its class's default as unset.
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto options = options_for(runs[i], settings);
    optimizer->param_groups()[i].set_options(
        std::make_unique<std::decay_t<decltype(options)>>(options));
  }
  return optimizer;
}

enum class Family {
  kFractional,
  /// A baseline whose rate the paper's schedule divides by √k, like its fractional form's.
  kDecayingBaseline,
  kAdaptiveBaseline,
};

struct Entry {
  const char* name;
  Family family;
  std::unique_ptr<optim::Optimizer> (*make)(std::span<const Run>, const Parameters&,
                                            const OptimizerSettings&);
};

constexpr std::array kOptimizers = {
    Entry{"frac-sgd", Family::kFractional, make<FracSGD, fractional<FracSGDOptions>>},
    Entry{"frac-adagrad", Family::kFractional, make<FracAdagrad, fractional<FracAdagradOptions>>},
    Entry{"frac-momentum", Family::kFractional,
          make<FracMomentum, fractional<FracMomentumOptions>>},
    Entry{"frac-adam", Family::kFractional, make<FracAdam, fractional<FracAdamOptions>>},
    Entry{"sgd", Family::kDecayingBaseline, make<Fused<optim::SGD>, baseline<optim::SGDOptions>>},
    Entry{"momentum", Family::kDecayingBaseline, make<Fused<optim::SGD>, momentum>},
    Entry{"adagrad", Family::kAdaptiveBaseline,
          make<Fused<optim::Adagrad>, baseline<optim::AdagradOptions>>},
    Entry{"adam", Family::kAdaptiveBaseline,
          make<Fused<optim::Adam>, baseline<optim::AdamOptions>>},
    Entry{"adamw", Family::kAdaptiveBaseline,
          make<Fused<optim::AdamW>, baseline<optim::AdamWOptions>>},
};

std::unique_ptr<ScheduledLR> make_scheduler(optim::Optimizer& optimizer,
                                            const OptimizerSettings& settings, int64_t steps) {
  if (settings.schedule == "linear") {
    return std::make_unique<LinearLR>(optimizer, steps, settings.warmup);
  }
  if (settings.schedule == "cosine") {
    return std::make_unique<CosineLR>(optimizer, steps, settings.warmup);
  }
  return settings.warmup > 0 ? std::make_unique<WarmupLR>(optimizer, settings.warmup) : nullptr;
}

}  // namespace

std::vector<OptimizerKind> optimizer_kinds() {
  std::vector<OptimizerKind> kinds;
  kinds.reserve(kOptimizers.size());
  for (const auto& entry : kOptimizers) {
    kinds.push_back({entry.name, entry.family == Family::kFractional});
  }
  return kinds;
}

std::vector<std::pair<std::string, double>> options_in_force(const std::string& optimizer,
                                                             const OptimizerSettings& settings) {
  struct Listing : OptionVisitor {
    void number(std::string_view name, double& value, const Range& /*range*/) override {
      if (name != "lr" && name != "order" && name != "delta") values.emplace_back(name, value);
    }
    void flag(std::string_view name, bool& value) override { values.emplace_back(name, value); }
    std::vector<std::pair<std::string, double>> values;
  } listing;
  const auto* entry = std::ranges::find(kOptimizers, optimizer, &Entry::name);
  if (entry == kOptimizers.end()) return {};
  const std::array runs = {Run{optimizer, 1, 1, 1}};
  const auto made = entry->make(runs, {{}}, settings);
  auto* options = &made->defaults();
  auto& values = listing.values;
  if (auto* ours = dynamic_cast<Options*>(options)) {
    ours->visit(listing);
    return values;
  }
  const auto list_adam = [&](const auto* adam) {
    if (adam != nullptr)
      values = {{"betas[0]", std::get<0>(adam->betas())},
                {"betas[1]", std::get<1>(adam->betas())},
                {"eps", adam->eps()}};
  };
  list_adam(dynamic_cast<optim::AdamOptions*>(options));
  list_adam(dynamic_cast<optim::AdamWOptions*>(options));
  if (auto* sgd = dynamic_cast<optim::SGDOptions*>(options))
    values = {{"momentum", sgd->momentum()}};
  if (auto* adagrad = dynamic_cast<optim::AdagradOptions*>(options))
    values = {{"eps", adagrad->eps()}};
  const bool decays = settings.schedule == "paper" && entry->family == Family::kDecayingBaseline;
  values.insert(values.end(), {{"lr_power", decays ? 0.5 : 0},
                               {"weight_decay", settings.weight_decay},
                               {"decoupled_weight_decay", optimizer == "adamw"}});
  return values;
}

void OptimizerSettings::declare(Flags& flags) {
  auto& flag = flags.choice("schedule", "How the rate changes", schedule,
                            {"paper", "constant", "linear", "cosine"});
  // The paper's settings differ between optimizers, so they make no fair comparison.
  if (schedule == "paper") flag.when_tuned = "linear";
  flags.integer("warmup", "Steps over which the rate rises at first", warmup, 0, 1'000'000'000);
  flags.number("weight-decay", "The L2 penalty's factor", weight_decay, kNonNegative);
  order_schedule.declare(flags);
}

void OptimizerSettings::check(int64_t total_steps) const {
  TORCH_CHECK(warmup == 0 || schedule != "paper",
              "--warmup needs --schedule constant, linear or cosine");
  TORCH_CHECK(warmup == 0 || warmup < total_steps, "--warmup ", warmup, " is not below the ",
              total_steps, " steps");
  order_schedule.check(total_steps);
}

BatchOptimizer::BatchOptimizer(std::span<const Run> runs, const Parameters& parameters,
                               const OptimizerSettings& settings, int64_t total_steps,
                               const Averaging& averaging) {
  TORCH_CHECK(!runs.empty() && runs.size() == parameters.size(),
              "each run needs its own list of parameters");
  settings.check(total_steps);
  const auto* entry = std::ranges::find(kOptimizers, runs[0].optimizer, &Entry::name);
  TORCH_CHECK(entry != kOptimizers.end(), "there is no optimizer '", runs[0].optimizer, "'");
  optimizer_ = entry->make(runs, parameters, settings);
  scheduler_ = make_scheduler(*optimizer_, settings, total_steps);
  if (settings.schedule == "paper" && entry->family == Family::kDecayingBaseline) {
    for (const auto& run : runs) decaying_rates_.push_back(run.lr);
  }
  if (entry->family == Family::kFractional) {
    order_scheduler_ =
        settings.order_schedule.make(static_cast<Optimizer&>(*optimizer_), total_steps);
  }
  if (const auto options = averaging.options(total_steps)) {
    std::vector<at::Tensor> all;
    for (const auto& some : parameters) all.insert(all.end(), some.begin(), some.end());
    average_.emplace(std::move(all), *options);
  }
}

void BatchOptimizer::step() {
  ++steps_;
  decay_baseline_rates();
  if (average_) average_->update();
  optimizer_->step();
  if (scheduler_) scheduler_->step();
  if (order_scheduler_) order_scheduler_->step();
}

void BatchOptimizer::with_result(const std::function<void()>& read) {
  if (average_) average_->swap_in();
  read();
  if (average_) average_->swap_out();
}

void BatchOptimizer::decay_baseline_rates() {
  for (size_t i = 0; i < decaying_rates_.size(); ++i) {
    optimizer_->param_groups()[i].options().set_lr(decaying_rates_[i] / std::sqrt(steps_));
  }
}

void BatchOptimizer::save(torch::serialize::OutputArchive& archive) const {
  const auto write = [&](const char* key, const auto& part) {
    torch::serialize::OutputArchive nested(archive.compilation_unit());
    part.save(nested);
    archive.write(key, nested);
  };
  archive.write("steps", c10::IValue(steps_));
  write("optimizer", *optimizer_);
  if (scheduler_) write("scheduler", *scheduler_);
  if (order_scheduler_) write("order_scheduler", *order_scheduler_);
  if (average_) write("average", *average_);
}

void BatchOptimizer::load(torch::serialize::InputArchive& archive) {
  const auto read = [&](const char* key, auto& part) {
    torch::serialize::InputArchive nested;
    archive.read(key, nested);
    part.load(nested);
  };
  read("optimizer", *optimizer_);
  if (scheduler_) read("scheduler", *scheduler_);
  if (order_scheduler_) read("order_scheduler", *order_scheduler_);
  if (average_) read("average", *average_);
  c10::IValue steps;
  archive.read("steps", steps);
  steps_ = steps.toInt();
}

}  // namespace fracopt::app
