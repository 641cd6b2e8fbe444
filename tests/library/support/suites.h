#pragma once

#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "trial.h"

namespace fracopt::test {

inline constexpr c10::ScalarType kFloatTypes[] = {at::kFloat, at::kDouble, at::kBFloat16,
                                                  at::kHalf};

/// Runs a test on one back end: "cpu", "aten", "cuda_on_host" or "gpu".
class OnBackend : public testing::Test {
 protected:
  void use_backend(const std::string& name);
  void TearDown() override;

  /// Normal noise, or the given values, on the back end's device.
  [[nodiscard]] at::Tensor noise(at::IntArrayRef sizes, c10::ScalarType type = at::kFloat) const;
  [[nodiscard]] at::Tensor tensor(const std::vector<double>& values,
                                  c10::ScalarType type = at::kFloat) const;

  std::string backend;
  c10::Device device = at::kCPU;
};

class EveryBackend : public OnBackend, public testing::WithParamInterface<std::string> {
  void SetUp() override { use_backend(GetParam()); }
};

/// Runs a test for every row of the optimizer table on every back end.
class EveryOptimizer : public OnBackend,
                       public testing::WithParamInterface<std::tuple<std::string, std::string>> {
 protected:
  static const OptimizerRow& row() { return row_named(std::get<0>(GetParam())); }

  /// The row's typical settings, with `changes` laid over them.
  static Settings typical(Settings changes = {});
  static Trial start(const Tensors& params, const Settings& changes = {});
  static Group group_of(const Tensors& params, const Settings& changes);

 private:
  void SetUp() override { use_backend(std::get<1>(GetParam())); }
};

/// Whether `action` throws a `c10::Error` whose message has `words` in it.
testing::AssertionResult refuses(const std::function<void()>& action, const std::string& words);

/// The same, and whether the optimizer's weights and state are as they were.
testing::AssertionResult refuses_untouched(const Trial& trial, const std::function<void()>& action,
                                           const std::string& words);

/// The same, for a step.
testing::AssertionResult refuses_step(const Trial& trial, const std::string& words);

}  // namespace fracopt::test
