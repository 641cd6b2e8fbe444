#pragma once

#include <ATen/core/Tensor.h>

namespace fracopt::app {

/// Makes a picture of one digit look like MNIST's: light on black, and of this size in bytes.
/// Unless it is such an image already, the ink is fitted into 20 of every 28 pixels and centred by
/// its mass.
at::Tensor like_mnist(const at::Tensor& framed, at::IntArrayRef size);

}  // namespace fracopt::app
