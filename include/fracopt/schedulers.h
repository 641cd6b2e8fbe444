#pragma once

#include <fracopt/archive.h>
#include <torch/optim/schedulers/lr_scheduler.h>

#include <cstdint>
#include <vector>

namespace fracopt {

namespace detail {
struct ScheduleRecord;
}

/// Scales each group's starting rate by a function of the step. It works with any `torch::optim`
/// optimizer, sets the first step's rate when constructed, and is stepped after the optimizer.
/// `torch::save` and `torch::load` resume it.
class ScheduledLR : public torch::optim::LRScheduler {
 public:
  /// The share of the starting rate that applies after `steps` steps.
  [[nodiscard]] double factor(int64_t steps) const;

  void save(torch::serialize::OutputArchive& archive) const;
  /// Refuses the file of another schedule, or of another number of groups.
  void load(torch::serialize::InputArchive& archive);

 protected:
  enum class Decay { kNone, kLinear, kCosine };

  ScheduledLR(torch::optim::Optimizer& optimizer, Decay decay, int64_t total_steps,
              int64_t warmup_steps, double final_factor);

 private:
  std::vector<double> get_lrs() override;
  std::vector<double> rates_after(int64_t steps);
  void set_rates(const std::vector<double>& rates);
  [[nodiscard]] detail::ScheduleRecord record() const;

  torch::optim::Optimizer* optimizer_;
  Decay decay_;
  int64_t total_steps_;
  int64_t warmup_steps_;
  double final_factor_;
  std::vector<double> starting_rates_;
  std::vector<double> rates_set_;
};

/// Rises in equal parts to the full rate, which step number `warmup_steps` uses, and stays there.
class WarmupLR : public ScheduledLR {
 public:
  WarmupLR(torch::optim::Optimizer& optimizer, int64_t warmup_steps)
      : ScheduledLR(optimizer, Decay::kNone, warmup_steps, warmup_steps, 1) {}
};

/// Warms up, then falls in a straight line to `final_factor` of the rate after `total_steps`.
class LinearLR : public ScheduledLR {
 public:
  LinearLR(torch::optim::Optimizer& optimizer, int64_t total_steps, int64_t warmup_steps = 0,
           double final_factor = 0)
      : ScheduledLR(optimizer, Decay::kLinear, total_steps, warmup_steps, final_factor) {}
};

/// Warms up, then falls along half a cosine to `final_factor` of the rate after `total_steps`.
class CosineLR : public ScheduledLR {
 public:
  CosineLR(torch::optim::Optimizer& optimizer, int64_t total_steps, int64_t warmup_steps = 0,
           double final_factor = 0)
      : ScheduledLR(optimizer, Decay::kCosine, total_steps, warmup_steps, final_factor) {}
};

}  // namespace fracopt
