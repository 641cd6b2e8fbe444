#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "mnist/dataset.h"

namespace fracopt::app {

struct Architecture {
  /// Inputs, hidden layers, classes.
  std::vector<int64_t> widths;
  /// "tanh", "relu" or "sigmoid".
  std::string activation = "tanh";
  /// "squared" or "cross-entropy", of the softmax output.
  std::string loss = "squared";
};

/// Fully connected networks of one shape, stacked so that each operation serves them all.
///
/// Activations are [network, unit, example]. The first layers of networks that see the same
/// examples are then rows of one matrix, and each network's weights stay contiguous. Gradients are
/// worked out by hand, since autograd would use the slower `at::bmm` and cost time in each step.
class Networks {
 public:
  static constexpr int64_t kMostEvaluatedAtOnce = 1024;

  /// One network for each seed. Equal seeds give equal weights.
  Networks(Architecture architecture, const std::vector<int64_t>& seeds, c10::Device device);

  [[nodiscard]] const Architecture& architecture() const { return architecture_; }
  [[nodiscard]] int64_t size() const { return layers_[0].weight.size(0); }

  /// For each network, the weight [out, in] and the bias [out] of each layer in turn.
  [[nodiscard]] const std::vector<std::vector<at::Tensor>>& parameters() const {
    return parameters_;
  }

  /// Sets the parameters' gradients of the mean loss. `images` is [group, example, pixel] and
  /// `labels` [group, example]; each group goes to an equal, consecutive share of the networks.
  /// Returns [network, 2]: the number of right answers, and the summed loss.
  at::Tensor backpropagate(const at::Tensor& images, const at::Tensor& labels);

  /// Returns [network, 2], in float64 on the CPU: the accuracy and the mean loss.
  [[nodiscard]] at::Tensor evaluate(const Examples& examples) const;

  /// [network, class, example], for `images` of [example, pixel].
  [[nodiscard]] at::Tensor logits(const at::Tensor& images) const {
    return forward(images.unsqueeze(0)).back();
  }

  /// Whether each network's parameters are all finite, on the CPU.
  [[nodiscard]] at::Tensor finite() const;

 private:
  struct Layer {
    at::Tensor weight;
    at::Tensor bias;
    at::Tensor weight_gradient;
    at::Tensor bias_gradient;
  };

  /// Each layer's output. The last is before the softmax.
  [[nodiscard]] std::vector<at::Tensor> forward(const at::Tensor& images) const;

  Architecture architecture_;
  std::vector<Layer> layers_;
  std::vector<std::vector<at::Tensor>> parameters_;
};

}  // namespace fracopt::app
