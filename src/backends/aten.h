#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "backends/span.h"

namespace fracopt::detail {

/// One step in ATen operations, for any device without a fused back end.
void step_with_aten(Kind kind, const at::Tensor& weights, const at::Tensor& gradients,
                    std::span<const at::Tensor> buffers, const at::Tensor& residual,
                    const PackedScalars& scalars);

}  // namespace fracopt::detail
