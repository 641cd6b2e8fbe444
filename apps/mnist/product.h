#pragma once

#include <ATen/core/Tensor.h>

namespace fracopt::app {

// On the CPU these call a LibTorch internal, oneDNN's small-matrix kernels. docs/performance.md has
// what that gains over at::bmm.

/// `at::bmm_out` for float32 and a contiguous `out`. On the CPU it uses LibTorch's oneDNN
/// micro-kernels, which can be over twice as fast as the BLAS behind `at::bmm`.
void matrix_product_into(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right);
at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right);

}  // namespace fracopt::app
