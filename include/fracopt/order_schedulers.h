#pragma once

#include <fracopt/archive.h>
#include <fracopt/optimizer.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace fracopt {

namespace detail {
struct ScheduleRecord;
}

/// What a change of order does to the rate that small steps see, `lr · delta^(1 − order) / Γ`.
enum class EffectiveRate {
  /// It stays as at the starting order: the scheduler sets `rate_order` where that is still 0.
  kKept,
  /// It follows the order, by a factor of 4 for each 0.2 at the default `delta`.
  kFollowsOrder,
};

/// Sets each group's order from a function of the step. Like a rate scheduler, beside which it can
/// run, it is stepped after the optimizer. `torch::save` and `torch::load` resume it.
class OrderScheduler {
 public:
  /// The order of a group after a number of steps, given the order that the group came with.
  using Function = std::function<double(int64_t steps, size_t group, double starting_order)>;

  OrderScheduler(Optimizer& optimizer, Function function, EffectiveRate rate = EffectiveRate::kKept)
      : OrderScheduler(optimizer, std::move(function), rate, "OrderScheduler", {}) {}

  virtual ~OrderScheduler() = default;

  /// Refuses an order out of range, and then changes nothing.
  void step();

  void save(torch::serialize::OutputArchive& archive) const;
  /// Refuses the file of another schedule, but cannot tell one `Function` from another.
  void load(torch::serialize::InputArchive& archive);

 protected:
  OrderScheduler(Optimizer& optimizer, Function function, EffectiveRate rate, std::string name,
                 std::map<std::string, double> settings);

 private:
  void go_to(int64_t steps, std::vector<double> starting_orders);
  [[nodiscard]] std::vector<double> orders() const;
  [[nodiscard]] detail::ScheduleRecord record() const;

  Optimizer* optimizer_;
  Function function_;
  EffectiveRate rate_;
  std::string name_;
  std::map<std::string, double> settings_;
  int64_t steps_ = 0;
  std::vector<double> starting_orders_;
};

/// Moves in a straight line from each group's order to `final_order` after `total_steps`.
class LinearOrder : public OrderScheduler {
 public:
  LinearOrder(Optimizer& optimizer, double final_order, int64_t total_steps,
              EffectiveRate rate = EffectiveRate::kKept);
};

/// The same along half a cosine.
class CosineOrder : public OrderScheduler {
 public:
  CosineOrder(Optimizer& optimizer, double final_order, int64_t total_steps,
              EffectiveRate rate = EffectiveRate::kKept);
};

/// Multiplies the order's distance from 1 by `gamma` after every `step_size` steps.
class StepOrder : public OrderScheduler {
 public:
  StepOrder(Optimizer& optimizer, int64_t step_size, double gamma,
            EffectiveRate rate = EffectiveRate::kKept);
};

}  // namespace fracopt
