#pragma once

#include <array>
#include <iterator>
#include <utility>

#include "state/method.h"
#include "state/state.h"

namespace fracopt::detail {

enum class Presence { kRequired, kOptional };

// These show a visitor each field of a state, to read or to set, under its name in checkpoints. The
// names and their order depend on the method alone.

template <class Visitor>
void visit_history(History& history, Visitor&& visitor) {
  static constexpr std::array kCarried = {"carried0", "carried1", "carried2", "carried3"};
  static_assert(kCarried.size() == std::size(History{}.carried));
  visitor.count("steps", history.steps);
  visitor.count("rule_steps", history.rule_steps);
  for (size_t i = 0; i < kCarried.size(); ++i) visitor.number(kCarried[i], history.carried[i]);
}

/// An optional tensor is undefined where absent.
template <class Visitor>
void visit_tensors(ParamState& state, const Method& method, Visitor&& visitor) {
  static constexpr std::array kResiduals = {std::pair("residual_float16", at::kHalf),
                                            std::pair("residual_bfloat16", at::kBFloat16)};
  for (size_t b = 0; b < method.buffers.size(); ++b) {
    const auto& [name, is_optional] = method.buffers[b];
    visitor.tensor(name, state.buffers[b], is_optional ? Presence::kOptional : Presence::kRequired);
  }
  for (const auto& [name, type] : kResiduals) {
    at::Tensor residual = state.residual_type == type ? state.residual : at::Tensor();
    visitor.tensor(name, residual, Presence::kOptional);
    if (!residual.defined()) continue;
    state.residual = std::move(residual);
    state.residual_type = type;
  }
}

}  // namespace fracopt::detail
