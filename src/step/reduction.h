#pragma once

#include <span>

#include "state/method.h"
#include "state/state.h"

namespace fracopt::detail {

/// Work that needs a whole group at once, such as its norm, and so is no part of a rule.
struct Reduction {
  /// A parameter that has been stepped before or is now, with or without a gradient.
  struct Member {
    const at::Tensor* param;
    ParamState* state;
  };
  using Phase = void (*)(std::span<const Member> members, const Options& options,
                         const Method& method);

  /// What turns it on, for messages.
  const char* subject;
  std::span<const Buffer> buffers;
  bool (*is_on)(const Options& options);
  /// In the reduce phase, before any weight changes.
  Phase reduce;
  /// At the end of the apply phase, for what the rule could not apply itself.
  Phase finish;
};

inline bool reduces(const Method& method, const Options& options) {
  return method.reduction != nullptr && method.reduction->is_on(options);
}

/// Keeps an SGDE group within a ball, in ATen operations and without waiting for the device.
extern const Reduction kProjection;

}  // namespace fracopt::detail
