#include <fracopt/options.h>
#include <fracopt/schedulers.h>

#include <algorithm>
#include <cmath>

#include "schedule/schedule.h"

namespace fracopt {

ScheduledLR::ScheduledLR(torch::optim::Optimizer& optimizer, Decay decay, int64_t total_steps,
                         int64_t warmup_steps, double final_factor)
    : LRScheduler(optimizer),
      optimizer_(&optimizer),
      decay_(decay),
      total_steps_(total_steps),
      warmup_steps_(warmup_steps),
      final_factor_(final_factor) {
  kNonNegative.check("warmup_steps", static_cast<double>(warmup_steps));
  TORCH_CHECK(total_steps >= warmup_steps && (total_steps > 0 || decay == Decay::kNone),
              "total_steps is ", total_steps, ", but must be at least 1 and at least warmup_steps");
  kZeroToOne.check("final_factor", final_factor);
  set_rates(rates_after(0));
}

double ScheduledLR::factor(int64_t steps) const {
  if (steps < warmup_steps_) {
    return static_cast<double>(steps + 1) / static_cast<double>(warmup_steps_);
  }
  if (steps >= total_steps_) return final_factor_;
  const double progress = static_cast<double>(steps - warmup_steps_) /
                          static_cast<double>(total_steps_ - warmup_steps_);
  return std::lerp(1.0, final_factor_,
                   decay_ == Decay::kCosine ? detail::half_cosine(progress) : progress);
}

std::vector<double> ScheduledLR::rates_after(int64_t steps) {
  std::vector<double> rates = get_current_lrs();
  detail::note_starting_values(rates, starting_rates_);
  for (size_t group = 0; group < rates.size(); ++group) {
    rates[group] = starting_rates_[group] * factor(steps);
  }
  return rates;
}

// The base class counts the step after it has asked for the rates.
std::vector<double> ScheduledLR::get_lrs() {
  const std::vector<double> rates = get_current_lrs();
  for (size_t group = 0; group < std::min(rates.size(), rates_set_.size()); ++group) {
    TORCH_CHECK(rates[group] == rates_set_[group], "the rate of group ", group, " is ",
                rates[group], ", but its scheduler set ", rates_set_[group],
                ". Use one rate scheduler at a time, and load it together with the optimizer");
  }
  return rates_set_ = rates_after(int64_t{step_count_} + 1);
}

void ScheduledLR::set_rates(const std::vector<double>& rates) {
  for (size_t group = 0; group < rates.size(); ++group) {
    optimizer_->param_groups()[group].options().set_lr(rates[group]);
  }
  rates_set_ = rates;
}

detail::ScheduleRecord ScheduledLR::record() const {
  const char* name = decay_ == Decay::kLinear ? "LinearLR" : "CosineLR";
  return {decay_ == Decay::kNone ? "WarmupLR" : name,
          {{"total_steps", static_cast<double>(total_steps_)},
           {"warmup_steps", static_cast<double>(warmup_steps_)},
           {"final_factor", final_factor_}},
          step_count_,
          starting_rates_,
          get_current_lrs()};
}

void ScheduledLR::save(torch::serialize::OutputArchive& archive) const {
  record().write(archive, "scheduler");
}

void ScheduledLR::load(torch::serialize::InputArchive& archive) {
  const detail::ScheduleRecord saved = record().read_match(archive, "scheduler");
  step_count_ = static_cast<unsigned>(saved.steps);
  starting_rates_ = saved.starting_values;
  set_rates(saved.values);
}

}  // namespace fracopt
