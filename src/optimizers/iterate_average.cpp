#include <ATen/OpMathType.h>
#include <c10/core/GradMode.h>
#include <fracopt/iterate_average.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "state/checkpoint.h"
#include "state/inspection.h"
#include "step/driver.h"
#include "step/staging.h"

namespace fracopt {

AverageOptions AverageOptions::polynomial(double eta) {
  kNonNegative.check("eta", eta);
  return {eta, 0};
}

AverageOptions AverageOptions::suffix(double fraction, int64_t total_steps) {
  const auto total = static_cast<double>(total_steps);
  Range{0, 1, false, true, "above 0 and at most 1"}.check("fraction", fraction);
  kPositive.check("total_steps", total);
  return {0, total - std::max(1.0, std::round(fraction * total))};
}

struct IterateAverage::Parts {
  const detail::Method method =
      detail::make_method<detail::AverageRule, AverageOptions>("IterateAverage");
  detail::Driver driver{method};
  detail::Groups groups;
  detail::States states;
  /// The training weights, while the averages are swapped in.
  std::optional<std::vector<at::Tensor>> set_aside;

  std::vector<at::Tensor>& params() { return groups[0].params(); }
  Options& options() { return static_cast<Options&>(groups[0].options()); }

  /// Null before the parameter's first update.
  const at::Tensor* average_of(const at::Tensor& param, detail::Position position) const {
    const detail::ParamState* state = detail::find_state(states, param);
    if (state == nullptr) return nullptr;
    detail::check_fits(*state, param, position);
    return &state->buffers[0];
  }

  void check_swapped_out() const {
    TORCH_CHECK(!set_aside, "the averages are swapped in; call swap_out() first");
  }
};

IterateAverage::IterateAverage(std::vector<at::Tensor> params, const AverageOptions& options)
    : parts_(std::make_unique<Parts>()) {
  // Such as batch normalization's count of batches.
  std::erase_if(params, [](const at::Tensor& param) {
    return param.defined() && c10::isIntegralType(param.scalar_type(), /*includeBool=*/true);
  });
  parts_->groups.emplace_back(std::move(params), options.clone());
  detail::Aliasing().check(parts_->groups);
}

IterateAverage::IterateAverage(IterateAverage&&) noexcept = default;
IterateAverage& IterateAverage::operator=(IterateAverage&&) noexcept = default;
IterateAverage::~IterateAverage() = default;

void IterateAverage::update() {
  parts_->check_swapped_out();
  parts_->driver.step(parts_->groups, parts_->states);
}

at::Tensor IterateAverage::average_of(const at::Tensor& param) const {
  const at::Tensor* average = parts_->average_of(param, detail::position_of(param, parts_->groups));
  at::Tensor copy = param.detach().to(at::toOpMathType(param.scalar_type()), false, /*copy=*/true);
  if (average != nullptr) detail::assign_from_real(copy, *average);
  return copy;
}

void IterateAverage::swap_in() {
  parts_->check_swapped_out();
  const c10::NoGradGuard no_grad;
  const std::vector<at::Tensor>& params = parts_->params();
  std::vector<const at::Tensor*> averages;
  std::vector<at::Tensor> weights;
  for (size_t i = 0; i < params.size(); ++i) {
    averages.push_back(parts_->average_of(params[i], {0, i}));
    weights.push_back(params[i].clone());
  }
  parts_->set_aside = std::move(weights);
  for (size_t i = 0; i < params.size(); ++i) {
    if (averages[i] != nullptr) detail::assign_from_real(params[i], *averages[i]);
  }
}

void IterateAverage::swap_out() {
  TORCH_CHECK(parts_->set_aside, "the averages are not swapped in");
  const c10::NoGradGuard no_grad;
  const std::vector<at::Tensor>& params = parts_->params();
  for (size_t i = 0; i < params.size(); ++i) params[i].copy_((*parts_->set_aside)[i]);
  parts_->set_aside.reset();
}

void IterateAverage::save(torch::serialize::OutputArchive& archive) const {
  // A model saved beside it now would hold the averages, and training would resume from them.
  parts_->check_swapped_out();
  detail::write_record(
      archive, "average",
      detail::save_optimizer(parts_->method, parts_->options(), parts_->groups, parts_->states));
}

void IterateAverage::load(torch::serialize::InputArchive& archive) {
  parts_->check_swapped_out();
  detail::load_optimizer(detail::read_record(archive, "average"), parts_->method, parts_->options(),
                         parts_->groups, parts_->states);
}

}  // namespace fracopt
