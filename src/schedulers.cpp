#include <fracopt/schedulers.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "record.h"

namespace fracopt {

ScheduledLR::ScheduledLR(torch::optim::Optimizer& optimizer, Decay decay, int64_t total_steps,
                         int64_t warmup_steps, double final_factor)
    : LRScheduler(optimizer),
      optimizer_(&optimizer),
      decay_(decay),
      total_steps_(total_steps),
      warmup_steps_(warmup_steps),
      final_factor_(final_factor) {
  TORCH_CHECK(warmup_steps >= 0, "warmup_steps is ", warmup_steps, ", but must be at least 0");
  TORCH_CHECK(total_steps >= warmup_steps && (total_steps > 0 || decay == Decay::kNone),
              "total_steps is ", total_steps, ", but must be at least 1 and at least warmup_steps");
  TORCH_CHECK(final_factor >= 0 && final_factor <= 1, "final_factor is ", final_factor,
              ", but must be from 0 to 1");
  set_rates(rates_after(0));
}

double ScheduledLR::factor(int64_t steps) const {
  if (steps < warmup_steps_) {
    return static_cast<double>(steps + 1) / static_cast<double>(warmup_steps_);
  }
  if (steps >= total_steps_) return final_factor_;
  const double progress = static_cast<double>(steps - warmup_steps_) /
                          static_cast<double>(total_steps_ - warmup_steps_);
  const double left =
      decay_ == Decay::kCosine ? (1 + std::cos(std::numbers::pi * progress)) / 2 : 1 - progress;
  return final_factor_ + (1 - final_factor_) * left;
}

std::vector<double> ScheduledLR::rates_after(int64_t steps) {
  std::vector<double> rates = get_current_lrs();
  TORCH_CHECK(rates.size() >= starting_rates_.size(),
              "a parameter group was removed; make a new scheduler");
  for (size_t group = 0; group < rates.size(); ++group) {
    // A group that is new to the scheduler still has its starting rate.
    if (group == starting_rates_.size()) starting_rates_.push_back(rates[group]);
    rates[group] = starting_rates_[group] * factor(steps);
  }
  return rates;
}

// The base class counts the step after it has asked for the rates.
std::vector<double> ScheduledLR::get_lrs() { return rates_after(int64_t{step_count_} + 1); }

void ScheduledLR::set_rates(const std::vector<double>& rates) {
  for (size_t group = 0; group < rates.size(); ++group) {
    optimizer_->param_groups()[group].options().set_lr(rates[group]);
  }
}

std::string ScheduledLR::name() const {
  if (decay_ == Decay::kNone) return "WarmupLR";
  return decay_ == Decay::kLinear ? "LinearLR" : "CosineLR";
}

std::map<std::string, double> ScheduledLR::settings() const {
  return {{"total_steps", static_cast<double>(total_steps_)},
          {"warmup_steps", static_cast<double>(warmup_steps_)},
          {"final_factor", final_factor_}};
}

void ScheduledLR::save(torch::serialize::OutputArchive& archive) const {
  detail::Record record;
  record.texts["scheduler"] = name();
  record.numbers = settings();
  record.numbers["steps"] = step_count_;
  const std::vector<double> rates = get_current_lrs();
  record.numbers["groups"] = static_cast<double>(rates.size());
  for (size_t group = 0; group < rates.size(); ++group) {
    const bool is_scheduled = group < starting_rates_.size();
    record.numbers[c10::str("group", group, "/starting_lr")] =
        is_scheduled ? starting_rates_[group] : rates[group];
    record.numbers[c10::str("group", group, "/lr")] = rates[group];
  }
  detail::write_record(archive, "scheduler", record);
}

void ScheduledLR::load(torch::serialize::InputArchive& archive) {
  const detail::Record record = detail::read_record(archive, "scheduler");
  TORCH_CHECK(record.text("scheduler") == name(), "the checkpoint is of ", record.text("scheduler"),
              ", not ", name());
  for (const auto& [key, value] : settings()) {
    TORCH_CHECK(record.number(key) == value, key, " is ", value, ", but ", record.number(key),
                " in the checkpoint");
  }
  auto& groups = optimizer_->param_groups();
  TORCH_CHECK(std::cmp_equal(record.count("groups"), groups.size()), "the checkpoint has ",
              record.count("groups"), " parameter groups, but the optimizer has ", groups.size());
  const int64_t steps = record.count("steps");
  std::vector<double> starting_rates;
  std::vector<double> rates;
  for (size_t group = 0; group < groups.size(); ++group) {
    starting_rates.push_back(record.number(c10::str("group", group, "/starting_lr")));
    rates.push_back(record.number(c10::str("group", group, "/lr")));
  }

  step_count_ = static_cast<unsigned>(steps);
  starting_rates_ = std::move(starting_rates);
  set_rates(rates);
}

torch::serialize::OutputArchive& operator<<(torch::serialize::OutputArchive& archive,
                                            const ScheduledLR& scheduler) {
  scheduler.save(archive);
  return archive;
}

torch::serialize::InputArchive& operator>>(torch::serialize::InputArchive& archive,
                                           ScheduledLR& scheduler) {
  scheduler.load(archive);
  return archive;
}

}  // namespace fracopt
