#pragma once

// Keeps a whole group within a ball, in ATen operations and without waiting for the device.

#include <vector>

#include "method.h"
#include "state.h"

namespace fracopt::detail {

struct Ball {
  struct Member {
    const at::Tensor* param;
    ParamState* state;
  };

  double radius;
  std::vector<Member> members;
};

/// Before the step: drops the members that have never been stepped, which lie at the centre, and
/// takes the present weights as the centre for those that have none.
void find_centre(Ball& ball, const States& states);

/// After the step.
void project(const Ball& ball, const Method& method);

}  // namespace fracopt::detail
