#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

namespace fracopt::app {

using Tensors = std::vector<at::Tensor>;

struct ModelShapes {
  std::vector<std::vector<int64_t>> shapes;
  bool channels_last = false;

  [[nodiscard]] int64_t elements() const;
};

std::vector<std::string> model_names();

/// A named model, or `N` for one tensor of N elements, or `KxN` for K of them.
ModelShapes model_shapes(const std::string& name);

/// Random weights with a fixed gradient, which all contenders step in turn.
struct Workload {
  Workload(const ModelShapes& model, c10::ScalarType type, c10::Device device);

  /// Zeros laid out like the weights.
  [[nodiscard]] Tensors zeros(c10::ScalarType type) const;

  Tensors weights;
  Tensors gradients;
};

}  // namespace fracopt::app
