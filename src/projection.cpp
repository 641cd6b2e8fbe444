#include "projection.h"

#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/where.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include "aten_path.h"
#include "staging.h"

namespace fracopt::detail {

void find_centre(Ball& ball, const States& states) {
  for (auto& [param, state] : ball.members) {
    state = find_state(states, *param);
    if (state == nullptr || state->centre.defined()) continue;
    const at::Tensor weights = as_real(dense_form(*param));
    const c10::InferenceMode ordinary_tensors(false);
    const c10::NoGradGuard no_grad;
    state->centre =
        empty_with_layout(weights, at::toOpMathType(weights.scalar_type())).copy_(weights);
  }
  std::erase_if(ball.members, [](const Ball::Member& member) { return member.state == nullptr; });
}

void project(const Ball& ball, const Method& method) {
  std::vector<at::Tensor> exact;
  std::vector<at::Tensor> offsets;
  at::Tensor distance;
  for (const auto& [param, state] : ball.members) {
    const at::Tensor weights = as_real(dense_form(*param));
    state->follow(weights, method);
    exact.push_back(exact_weights(weights, *state));
    // An infinite weight that has not moved, as in a mask, is at its centre.
    offsets.push_back(at::where(exact.back() == state->centre, 0, exact.back() - state->centre));
    // In float32 the squares of a wild step would overflow. Apple's GPUs have nothing wider.
    const auto type = weights.is_mps() ? at::kFloat : at::kDouble;
    const at::Tensor part = at::linalg_vector_norm(offsets.back(), 2, {}, false, type);
    distance = distance.defined() ? distance.hypot(part.to(distance.options())) : part;
  }

  const at::Tensor share = distance.reciprocal() * ball.radius;
  for (size_t i = 0; i < exact.size(); ++i) {
    const auto& [param, state] = ball.members[i];
    const at::Tensor scale = share.to(exact[i].options());
    const at::Tensor projected = at::where(scale < 1, state->centre + offsets[i] * scale, exact[i]);
    assign_from_real(*param, rounded_weights(projected, state->residual_type, *state));
  }
}

}  // namespace fracopt::detail
