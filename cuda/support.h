#pragma once

// What a device can run, as a plain function of what the CUDA runtime says about it.

#include <cstdint>

namespace fracopt::detail::cuda {

enum class Support : uint8_t { kNoKernel, kShortTables, kLongTables };

/// `loads` is whether the runtime found code of ours for the card. `driver_version` is that of
/// `cudaDriverGetVersion`: driver 530 gives 12010, and is the first to take arguments over 4 KB.
constexpr Support support_for(bool loads, int driver_version) {
  if (!loads) return Support::kNoKernel;
  return driver_version >= 12010 ? Support::kLongTables : Support::kShortTables;
}

}  // namespace fracopt::detail::cuda
