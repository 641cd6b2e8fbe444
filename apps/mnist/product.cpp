#include "mnist/product.h"

#include <ATen/Parallel.h>
#include <ATen/native/CPUBlas.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace fracopt::app {
namespace {

// A tile's share of the right operand, 256 KiB at most, stays in the L2 cache.
constexpr int64_t kTileRows = 384;
constexpr int64_t kTileColumns = 64;
constexpr int64_t kTileDepth = 1024;
constexpr int64_t kVector = 16;
/// The multiplications that make another thread worth waking.
constexpr int64_t kGrain = 1 << 21;

int64_t tiles(int64_t size, int64_t tile) { return (size + tile - 1) / tile; }

/// Transposes the 4 × 4 block at `from` into `to`.
void transpose_block(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  using Four = float __attribute__((vector_size(16)));
  std::array<Four, 4> rows;
  for (int i = 0; i < 4; ++i) std::memcpy(&rows[i], from + i * from_stride, sizeof(Four));
  for (int round = 0; round < 2; ++round) {
    rows = {__builtin_shufflevector(rows[0], rows[2], 0, 4, 1, 5),
            __builtin_shufflevector(rows[0], rows[2], 2, 6, 3, 7),
            __builtin_shufflevector(rows[1], rows[3], 0, 4, 1, 5),
            __builtin_shufflevector(rows[1], rows[3], 2, 6, 3, 7)};
  }
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * to_stride, &rows[i], sizeof(Four));
}

/// `contiguous()`, which would transpose a stack of matrices one element at a time.
at::Tensor dense(const at::Tensor& matrices) {
  const int64_t rows = matrices.size(1);
  const int64_t columns = matrices.size(2);
  if (rows % 4 != 0 || columns % 4 != 0 || !matrices.mT().is_contiguous()) {
    return matrices.contiguous();
  }
  auto copy = at::empty(matrices.sizes(), matrices.options());
  const auto* from = matrices.const_data_ptr<float>();
  auto* to = copy.mutable_data_ptr<float>();
  for (int64_t start = 0; start < copy.numel(); start += rows * columns) {
    for (int64_t row = 0; row < rows; row += 4) {
      for (int64_t column = 0; column < columns; column += 4) {
        transpose_block(from + start + column * rows + row, rows,
                        to + start + row * columns + column, columns);
      }
    }
  }
  return copy;
}

/// The kernels take neither operand transposed.
void multiply_dense(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right) {
  const int64_t rows = left.size(1);
  const int64_t depth = left.size(2);
  const int64_t columns = right.size(2);
  const auto* a = left.const_data_ptr<float>();
  const auto* b = right.const_data_ptr<float>();
  auto* c = out.mutable_data_ptr<float>();

  const int64_t vectors = tiles(columns, kVector);
  const int64_t across = tiles(columns, kTileColumns);
  const int64_t down = tiles(rows, kTileRows);
  const int64_t grain = tiles(kGrain, std::min(rows, kTileRows) * kTileColumns * depth);
  at::parallel_for(0, left.size(0) * down * across, grain, [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t matrix = tile / across / down;
      const int64_t row = tile / across % down * kTileRows;
      // Even shares of whole vectors, since a last tile of one vector runs at a fraction of the
      // speed.
      const int64_t column = tile % across * vectors / across * kVector;
      const int64_t column_end =
          std::min((tile % across + 1) * vectors / across * kVector, columns);
      for (int64_t k = 0; k < depth; k += kTileDepth) {
        at::native::cpublas::brgemm(
            std::min(kTileRows, rows - row), column_end - column, std::min(kTileDepth, depth - k),
            depth, columns, columns, /*add_C=*/k > 0, a + (matrix * rows + row) * depth + k,
            b + (matrix * depth + k) * columns + column,
            c + (matrix * rows + row) * columns + column, /*is_vnni=*/false);
      }
    }
  });
}

}  // namespace

void matrix_product_into(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right) {
  TORCH_CHECK(left.dim() == 3 && right.dim() == 3 && left.size(0) == right.size(0) &&
                  left.size(2) == right.size(1) && out.is_contiguous() &&
                  out.sizes().equals({left.size(0), left.size(1), right.size(2)}),
              "cannot multiply ", left.sizes(), " by ", right.sizes(), " into ", out.sizes());
  if (out.is_cpu()) {
    multiply_dense(out, dense(left), dense(right));
  } else {
    at::Tensor result = out;
    at::bmm_out(result, left, right);
  }
}

at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right) {
  auto out = at::empty({left.size(0), left.size(1), right.size(2)}, left.options());
  matrix_product_into(out, left, right);
  return out;
}

}  // namespace fracopt::app
