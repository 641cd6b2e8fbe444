#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

namespace fracopt::app {

inline constexpr int64_t kMaxIdxBytes = int64_t{2} << 30;

/// Reads an IDX file of unsigned bytes, gzipped or not. Its errors name the file.
at::Tensor read_idx(const std::filesystem::path& path, int dimensions);

}  // namespace fracopt::app
