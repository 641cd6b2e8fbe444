#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

namespace fracopt::app {

/// Reads a PNG or JPEG file as [2, height, width] bytes: the colour channel of most contrast, and
/// opacity. A photograph is turned upright as its camera noted.
at::Tensor read_picture(const std::filesystem::path& path);

}  // namespace fracopt::app
