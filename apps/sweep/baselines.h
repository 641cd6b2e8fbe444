#pragma once

#include <fracopt/options.h>

namespace fracopt::app {

/// LibTorch's `SGD`, `Adagrad`, `Adam` or `AdamW`, with its state and checkpoints, but stepped by
/// PyTorch's fused kernels: one call for all groups that have the same options, where LibTorch
/// makes several for each tensor.
template <class Stock>
class Fused : public Stock {
 public:
  using Stock::Stock;

  at::Tensor step(torch::optim::Optimizer::LossClosure closure = nullptr) override;
};

/// Shows a visitor the options of one of those four.
class StockOptions : public Options {
 public:
  explicit StockOptions(torch::optim::OptimizerOptions& options) : options_(&options) {}
  void visit(OptionVisitor& visitor) override;

 private:
  torch::optim::OptimizerOptions* options_;
};

}  // namespace fracopt::app
