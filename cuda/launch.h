#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "span.h"

namespace fracopt::detail::cuda {

/// Queues the step on `stream`, which belongs to the current device.
cudaError_t launch(Kind kind, std::span<const Span> spans, cudaStream_t stream);

}  // namespace fracopt::detail::cuda
