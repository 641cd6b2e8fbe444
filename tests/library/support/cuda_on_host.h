#pragma once

#include "backends/backend.h"

namespace fracopt::test {

/// Runs the CUDA kernel's body for every block and thread of its grid, on CPU memory.
const detail::Backend& cuda_on_host();

}  // namespace fracopt::test
