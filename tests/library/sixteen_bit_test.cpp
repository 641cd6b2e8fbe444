#include <ATen/TensorOperators.h>
#include <ATen/ops/full_like.h>

#include "support/suites.h"

namespace fracopt::test {
namespace {

constexpr c10::ScalarType kHalfTypes[] = {at::kBFloat16, at::kHalf};

/// Whether each 16-bit weight is a nearest one to its float32 twin.
bool is_rounding_of(const at::Tensor& half, const at::Tensor& exact) {
  const at::Tensor nearest = exact.to(half.scalar_type()).to(at::kFloat);
  return ((half.to(at::kFloat) - exact).abs() <= (nearest - exact).abs()).all().item<bool>();
}

TEST_P(EveryOptimizer, TinyStepsAddUpAsInFloat32) {
  for (const c10::ScalarType type : kHalfTypes) {
    for (const bool by_decay : {false, true}) {
      // The first three lie at powers of two, where the last place changes.
      const at::Tensor half = tensor({1, -1, 0.5, 1.4, -0.77, 3.3, 0.9}, type);
      const at::Tensor exact = half.to(at::kFloat);
      const at::Tensor before = half.clone();
      const Trial trial = start({half, exact}, {{"lr", 2e-5},
                                                {"lr_power", 0},
                                                {"order", 1.05},
                                                {"weight_decay", by_decay ? 0.5 : 0},
                                                {"decoupled_weight_decay", 1}});
      for (const at::Tensor& param : {half, exact}) param.mutable_grad() = at::full_like(param, 1);
      for (int step = 0; step < 400; ++step) trial.optimizer->step();
      EXPECT_TRUE(is_rounding_of(half, exact)) << type;
      EXPECT_FALSE(identical(exact, before));
    }
  }
}

TEST_P(EveryBackend, StepsOfOneFloat32PlaceCrossEveryRounding) {
  for (const c10::ScalarType type : kHalfTypes) {
    const double place = type == at::kHalf ? 0x1p-10 : 0x1p-7;
    const at::Tensor param = tensor({1.5, 1.5 + place, -1.5, -1.5 - place}, type);
    const at::Tensor expected = param + place;
    FracSGD optimizer({param}, FracSGDOptions(place / 2 - 0x1p-21).maximize(true));
    param.mutable_grad() = at::full_like(param, 1);
    optimizer.step();
    optimizer.options().lr(0x1p-23);
    for (int step = 0; step < 8; ++step) optimizer.step();
    EXPECT_TRUE(identical(param, expected)) << type;
  }
}

TEST_P(EveryBackend, TenThousandStepsOfAFiveThousandthOfAPlaceMakeTwo) {
  for (const c10::ScalarType type : kHalfTypes) {
    const double place = type == at::kHalf ? 0x1p-10 : 0x1p-7;
    const at::Tensor param = tensor({1, 1.25}, type);
    FracSGD optimizer({param}, FracSGDOptions(place / 5000));
    param.mutable_grad() = tensor({-1, 1}, type);
    for (int step = 0; step < 10000; ++step) optimizer.step();
    const std::vector<double> weights = values_of(param);
    EXPECT_NEAR(weights[0], 1 + 2 * place, place / 2) << type;
    EXPECT_NEAR(weights[1], 1.25 - 2 * place, place / 2) << type;
  }
}

TEST_P(EveryBackend, DecayFarBelowTheLastPlaceAddsUp) {
  for (const c10::ScalarType type : kHalfTypes) {
    const at::Tensor param = tensor({1, -3, 1e-3}, type);
    const at::Tensor expected = param.to(at::kFloat) * std::pow(1 - 2e-5, 1000);
    FracSGD optimizer({param},
                      FracSGDOptions(1e-3).weight_decay(0.02).decoupled_weight_decay(true));
    param.mutable_grad() = at::full_like(param, 0);
    for (int step = 0; step < 1000; ++step) optimizer.step();
    EXPECT_TRUE(is_rounding_of(param, expected)) << type;
  }
}

TEST_P(EveryBackend, AWeightZeroedFromOutsideStaysZero) {
  for (const c10::ScalarType type : kHalfTypes) {
    const at::Tensor param = noise({200}, type);
    Trial trial(row_named("FracSGD"), {param}, {});
    trial.run(1);
    param.mul_(0);
    trial.optimizer->param_groups()[0].options().set_lr(0);
    trial.run(1);
    EXPECT_EQ(param.abs().max().item<double>(), 0) << type;
  }
}

TEST_P(EveryBackend, AFloat32GradientIsNotRoundedToItsWeightsType) {
  const at::Tensor param = tensor({0, 0}, at::kHalf);
  FracAdagrad optimizer({param}, FracAdagradOptions(0.5).eps(1e-20));
  param.mutable_grad() = tensor({1e-9, -1e6});
  optimizer.step();
  EXPECT_EQ(values_of(param), (std::vector<double>{-0.5, 0.5}));
}

TEST_P(EveryBackend, AResidualDoesNotOutliveItsType) {
  const at::Tensor param = noise({100}, at::kBFloat16);
  FracSGD optimizer({param}, FracSGDOptions(1e-3));
  param.mutable_grad() = noise_like(param);
  optimizer.step();
  param.set_data(param.to(at::kHalf));
  const at::Tensor before = param.clone();
  param.mutable_grad() = at::full_like(param, 0);
  optimizer.step();
  EXPECT_TRUE(identical(param, before));
}

}  // namespace
}  // namespace fracopt::test
