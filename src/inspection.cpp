#include "inspection.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/zeros.h>

#include <unordered_set>

#include "aten_path.h"

namespace fracopt::detail {
namespace {

/// The state that the next step would start from, and that step's scalars.
struct Outlook {
  ParamState state;
  PackedScalars scalars;
};

Outlook outlook_of(const Method& method, const Options& options, const States& states,
                   const at::Tensor& param) {
  const ParamState* found = find_state(states, param);
  ParamState state = found != nullptr ? *found : ParamState(param);
  std::vector<int64_t> sizes = param.sizes().vec();
  if (param.is_complex()) sizes.push_back(2);
  const auto type = at::toOpMathType(c10::toRealValueType(param.scalar_type()));
  for (size_t b = 0; b < method.buffer_names.size(); ++b) {
    if (!state.buffers[b].defined())
      state.buffers[b] = at::zeros(sizes, param.options().dtype(type));
  }
  History next = state.history;
  const PackedScalars scalars = method.advance(options, next);
  return {std::move(state), scalars};
}

}  // namespace

Position position_of(const at::Tensor& param, const Groups& groups) {
  for (size_t group = 0; group < groups.size(); ++group) {
    const auto& params = groups[group].params();
    for (size_t index = 0; index < params.size(); ++index) {
      if (params[index].is_same(param)) return {group, index};
    }
  }
  TORCH_CHECK(false, "the tensor is not one of this optimizer's parameters");
}

StateSnapshot snapshot_of(const Method& method, const Groups& groups, const States& states,
                          const at::Tensor& param) {
  const size_t group = position_of(param, groups).group;
  const auto [state, scalars] =
      outlook_of(method, method.checked_options(groups[group], group), states, param);
  StateSnapshot snapshot;
  snapshot.steps = state.history.steps;
  const at::Tensor last_step = last_step_of(method.rule, state, scalars);
  if (last_step.defined()) snapshot.last_step = last_step.clone();
  for (size_t b = 0; b < method.buffer_names.size(); ++b) {
    if (state.buffers[b].is_same(last_step)) continue;
    snapshot.buffers[method.buffer_names[b]] = state.buffers[b].clone();
  }
  return snapshot;
}

double mean_factor_of(const Method& method, const Groups& groups, const States& states,
                      size_t group) {
  TORCH_CHECK(group < groups.size(), "there is no parameter group ", group);
  const Options& options = method.checked_options(groups[group], group);
  std::unordered_set<void*> seen;
  double sum = 0;
  int64_t count = 0;
  for (const at::Tensor& param : groups[group].params()) {
    if (!seen.insert(param.unsafeGetTensorImpl()).second) continue;
    const auto [state, scalars] = outlook_of(method, options, states, param);
    const at::Tensor factors = fractional_factor_of(method.rule, state, scalars);
    if (!factors.defined()) continue;
    sum += factors.sum().item<double>();
    count += factors.numel();
  }
  return count == 0 ? 1 : sum / static_cast<double>(count);
}

}  // namespace fracopt::detail
