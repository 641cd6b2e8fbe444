#include "driver.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/view_as_real.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>

#include "aten_path.h"

namespace fracopt::detail {
namespace {

constexpr int kNoFormat = -1;

int format_of(c10::ScalarType type) {
  switch (c10::toRealValueType(type)) {
    case at::kFloat:
      return Formats::index_of<Float32>();
    case at::kDouble:
      return Formats::index_of<Float64>();
    case at::kBFloat16:
      return Formats::index_of<BFloat16>();
    case at::kHalf:
      return Formats::index_of<Float16>();
    default:
      return kNoFormat;
  }
}

void check_pair(const at::Tensor& param, const at::Tensor& gradient, Position position) {
  TORCH_CHECK(format_of(param.scalar_type()) != kNoFormat, position, " has type ",
              param.scalar_type(),
              "; only float64, float32, bfloat16, float16 and their complex "
              "forms can be stepped");
  TORCH_CHECK(gradient.sizes() == param.sizes(), position, " has shape ", param.sizes(),
              ", but its gradient has shape ", gradient.sizes());
  TORCH_CHECK(param.is_complex() || !gradient.is_complex(), position,
              " is real, but its gradient is complex");
  TORCH_CHECK(!param.is_inference() || c10::InferenceMode::is_enabled(), position,
              " was made under InferenceMode, and cannot be changed outside it");
}

void check_not_capturing(c10::Device device) {
  const Backend& backend = backend_for(device);
  TORCH_CHECK(backend.is_capturing == nullptr || !backend.is_capturing(device),
              "step() cannot be captured in a CUDA graph, since every replay would repeat this "
              "step's rate and bias correction. Call it outside the graph");
}

/// Whether the tensor's memory holds its values, with no lazy conjugate, sign or zero.
bool is_materialized(const at::Tensor& tensor) {
  return tensor.layout() == c10::kStrided && !tensor.is_conj() && !tensor.is_neg() &&
         !tensor._is_zerotensor();
}

bool is_dense(const at::Tensor& tensor) {
  return is_materialized(tensor) && tensor.is_non_overlapping_and_dense();
}

bool lines_up(const at::Tensor& gradient, const at::Tensor& weights) {
  return is_materialized(gradient) && gradient.scalar_type() == weights.scalar_type() &&
         gradient.device() == weights.device() && same_layout(gradient, weights);
}

at::Tensor lined_up(const at::Tensor& gradient, const at::Tensor& weights) {
  if (lines_up(gradient, weights)) return gradient;
  // Rounding a float32 gradient to a 16-bit weight's type could lose it or overflow.
  const c10::ScalarType type = gradient.scalar_type() == weights.scalar_type()
                                   ? weights.scalar_type()
                                   : at::toOpMathType(weights.scalar_type());
  return empty_with_layout(weights, type).copy_(gradient.to_dense());
}

at::Tensor as_real(const at::Tensor& tensor) {
  return tensor.is_complex() ? at::view_as_real(tensor) : tensor;
}

}  // namespace

void Driver::step(const Groups& groups, States& states) {
  const c10::NoGradGuard no_grad;
  collect_jobs(groups, states);

  plans_.clear();
  plans_.reserve(jobs_.size());  // spans point into it
  for (Batch& batch : batches_) batch.spans.clear();
  std::vector<Staged> staged;
  for (Job& job : jobs_) prepare(job, states, staged);

  for (const Batch& batch : batches_) {
    if (batch.spans.empty()) continue;
    backend_for(batch.device).run({method_->rule, batch.format}, batch.spans, batch.device);
  }
  for (const auto& [job, dense, weights, gradients, needs_aten] : staged) {
    if (needs_aten) {
      step_with_aten({method_->rule, format_of(weights.scalar_type())}, weights, gradients,
                     *job->state, plans_[job->plan].scalars);
    }
    if (!dense.is_same(*job->param)) job->param->copy_(dense);
  }
  for (const Job& job : jobs_) {
    job.state->history = plans_[job.plan].after;
    // So that autograd notices a step between forward and backward.
    job.param->unsafeGetTensorImpl()->bump_version();
  }
}

void Driver::collect_jobs(const Groups& groups, const States& states) {
  aliasing_.check(groups);
  jobs_.clear();
  size_t number = 0;
  c10::Device checked_device = c10::kCPU;
  for (size_t group = 0; group < groups.size(); ++group) {
    const Options& options = method_->checked_options(groups[group], group);
    size_t index = 0;
    for (const at::Tensor& param : groups[group].params()) {
      const Position position{group, index++};
      const at::Tensor& gradient = param.unsafeGetTensorImpl()->grad();
      if (aliasing_.is_repeat(number++) || !gradient.defined()) continue;
      check_pair(param, gradient, position);
      ParamState* state = find_state(states, param);
      if (state != nullptr) check_fits(*state, param, position);
      if (param.device() != checked_device) {
        checked_device = param.device();
        check_not_capturing(checked_device);
      }
      jobs_.push_back({&param, &gradient, &options, state, 0});
    }
  }
}

size_t Driver::plan_for(const Job& job) {
  const History& history = job.state->history;
  if (plans_.empty() || plans_.back().options != job.options || plans_.back().before != history) {
    Plan& plan = plans_.emplace_back(Plan{job.options, history, history, {}});
    plan.scalars = method_->advance(*job.options, plan.after);
  }
  return plans_.size() - 1;
}

void Driver::prepare(Job& job, States& states, std::vector<Staged>& staged) {
  const at::Tensor& param = *job.param;
  if (job.state == nullptr) {
    auto state = std::make_unique<ParamState>(param);
    job.state = state.get();
    states[param.unsafeGetTensorImpl()] = std::move(state);
  }
  job.plan = plan_for(job);

  const bool is_fused = backend_for(param.device()).run != nullptr;
  if (is_fused && !param.is_complex() && is_dense(param) && lines_up(*job.gradient, param)) {
    add_span(job, param, *job.gradient);
    return;
  }
  const at::Tensor dense =
      is_dense(param) ? param : at::empty(param.sizes(), param.options()).copy_(param);
  const at::Tensor weights = as_real(dense);
  const at::Tensor gradients = as_real(lined_up(*job.gradient, dense));
  const bool needs_aten = !is_fused || gradients.scalar_type() != weights.scalar_type();
  if (needs_aten) {
    job.state->follow(weights, static_cast<int>(method_->buffer_names.size()));
  } else {
    add_span(job, weights, gradients);
  }
  staged.push_back({&job, dense, weights, gradients, needs_aten});
}

void Driver::add_span(const Job& job, const at::Tensor& weights, const at::Tensor& gradients) {
  ParamState& state = *job.state;
  const auto buffer_count = static_cast<int>(method_->buffer_names.size());
  state.follow(weights, buffer_count);
  if (weights.numel() == 0) return;

  Arrays arrays{
      weights.mutable_data_ptr(), gradients.const_data_ptr(), {}, nullptr, weights.numel()};
  for (int b = 0; b < buffer_count; ++b) arrays.buffers[b] = state.buffers[b].mutable_data_ptr();
  if (state.residual.defined()) {
    arrays.residuals = static_cast<int16_t*>(state.residual.mutable_data_ptr());
  }

  const c10::Device device = weights.device();
  const int format = format_of(weights.scalar_type());
  auto batch = std::ranges::find_if(
      batches_, [&](const Batch& each) { return each.device == device && each.format == format; });
  if (batch == batches_.end()) batch = batches_.insert(batch, {device, format, {}});
  batch->spans.push_back({arrays, &plans_[job.plan].scalars});
}

}  // namespace fracopt::detail
