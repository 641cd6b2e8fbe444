#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "optimizer_table.h"

namespace fracopt::test {

using Tensors = std::vector<at::Tensor>;

/// A real or complex tensor's numbers, in the order of its indices.
std::vector<double> values_of(const at::Tensor& tensor);

/// Whether two tensors hold the same numbers, with NaN equal to NaN.
bool identical(const at::Tensor& a, const at::Tensor& b);

/// Normal noise of the same shape, type and device, contiguous.
at::Tensor noise_like(const at::Tensor& tensor);

/// An optimizer with the oracle stepping beside it.
class Trial {
 public:
  Trial(const OptimizerRow& row, const std::vector<Group>& groups, const Settings& defaults);
  Trial(const OptimizerRow& row, const Tensors& params, const Settings& settings);

  /// Steps both on the gradients that the parameters have.
  void step();
  /// Gives each parameter a random gradient, steps, and repeats.
  void run(int steps);
  /// Fails the test unless every weight is the oracle's, within its type's rounding.
  void expect_oracle_weights() const;
  /// Goes on in a new optimizer, loaded from a checkpoint of this one.
  void reload();

  [[nodiscard]] Tensors params() const;
  OracleParam& oracle_of(const at::Tensor& param);

  std::unique_ptr<Optimizer> optimizer;

 private:
  void step_oracle(const Group& group);

  const OptimizerRow* row_;
  std::map<const void*, OracleParam> oracles_;
};

}  // namespace fracopt::test
