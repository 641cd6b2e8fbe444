#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>

#include <cmath>

#include "support/suites.h"

namespace fracopt::test {
namespace {

TEST(Convex, OptionsFollowFromTheBounds) {
  const SGDEOptions known = SGDEOptions::from_bounds(2, 4, 100);
  EXPECT_DOUBLE_EQ(known.step_size(1), 0.05);
  EXPECT_DOUBLE_EQ(known.step_size(77), 0.05);
  EXPECT_EQ(known.radius(), 0);
  const SGDEOptions unknown = SGDEOptions::from_bounds(2, 4);
  EXPECT_DOUBLE_EQ(unknown.step_size(8), 0.25);
  EXPECT_EQ(unknown.radius(), 2);
  const SGDEROptions regularized = SGDEROptions::from_bounds(2, 4, 99);
  EXPECT_DOUBLE_EQ(regularized.regularization(), 0.8);
  EXPECT_DOUBLE_EQ(regularized.step_size(4), 0.5);
  EXPECT_DOUBLE_EQ(ASGOptions::from_bounds(2, 4).step_size(2), 0.25);

  EXPECT_TRUE(refuses([] { ASGOptions::from_bounds(0, 1); }, "distance is 0"));
  EXPECT_TRUE(refuses([] { SGDEOptions::from_bounds(1, NAN); }, "gradient_norm is nan"));
  EXPECT_TRUE(refuses([] { SGDEROptions::from_bounds(1, 1, 0); }, "total_steps is 0"));
}

TEST_P(EveryBackend, SgdeProjectsAWholeGroupAroundItsStart) {
  const at::Tensor first = tensor({10});
  const at::Tensor second = tensor({-10});
  const at::Tensor idle = tensor({7});
  SGDE optimizer({first, second, idle}, SGDEOptions(1).radius(5));
  first.mutable_grad() = tensor({-3e30});
  second.mutable_grad() = tensor({4e30});
  optimizer.step();
  EXPECT_NEAR(first.item<double>(), 13, 1e-5);
  EXPECT_NEAR(second.item<double>(), -14, 1e-5);
  EXPECT_EQ(idle.item<double>(), 7);
}

TEST_P(EveryBackend, AnInfiniteMaskDoesNotStopTheProjection) {
  const at::Tensor param = tensor({0, -INFINITY});
  SGDE optimizer({param}, SGDEOptions(4).radius(1));
  param.mutable_grad() = tensor({1, 0});
  optimizer.step();
  EXPECT_EQ(values_of(param), (std::vector<double>{-1, -INFINITY}));
}

TEST_P(EveryBackend, AsgKeepsItsProgressAsTheRateFalls) {
  const at::Tensor param = tensor({0});
  ASG optimizer({param}, 1);
  param.mutable_grad() = tensor({-6});
  optimizer.step();
  optimizer.options().lr(0);
  for (int step = 2; step <= 4; ++step) optimizer.step();
  EXPECT_NEAR(param.item<double>(), 3, 1e-6);
}

TEST_P(EveryBackend, AsgFollowsItsFormulaWhereGradientsStop) {
  const at::Tensor param = tensor({1});
  ASG optimizer({param}, 1e-3);
  param.mutable_grad() = tensor({-1});
  for (int step = 1; step <= 2500; ++step) {
    optimizer.step();
    param.grad().zero_();
  }
  EXPECT_NEAR(param.item<double>(), 1 + 1e-3 / 50, 0x1p-23);
}

/// Minimizes `G · ‖w − optimum‖` from 0, with `‖optimum‖ = B`, and returns the loss of the averaged
/// iterate in units of `B · G / √T`.
template <class OptimizerType>
double excess_loss(const auto& options, const AverageOptions& averaging, int64_t steps) {
  const at::Tensor optimum = at::arange(10, at::kDouble).sin();
  optimum.mul_(2 / optimum.norm().item<double>());
  const at::Tensor weights = optimum * 0;
  OptimizerType optimizer({weights}, options);
  IterateAverage average({weights}, averaging);
  for (int64_t t = 0; t < steps; ++t) {
    average.update();
    const at::Tensor away = weights - optimum;
    weights.mutable_grad() = away * (3 / std::max(away.norm().item<double>(), 1e-300));
    optimizer.step();
  }
  return (average.average_of(weights) - optimum).norm().item<double>() / 2 * std::sqrt(steps);
}

TEST(Convex, EachMethodStaysWithinItsBound) {
  const AverageOptions uniform = AverageOptions::uniform();
  for (const int64_t steps : {10, 300, 5000}) {
    EXPECT_LE(excess_loss<SGDE>(SGDEOptions::from_bounds(2, 3, steps), uniform, steps), 1);
    EXPECT_LE(excess_loss<ASG>(ASGOptions::from_bounds(2, 3), uniform, steps), std::sqrt(2));
    EXPECT_LE(excess_loss<SGDE>(SGDEOptions::from_bounds(2, 3), uniform, steps), std::sqrt(8));
    EXPECT_LE(excess_loss<SGDER>(SGDEROptions::from_bounds(2, 3, steps),
                                 AverageOptions::polynomial(1), steps),
              4);
  }
}

}  // namespace
}  // namespace fracopt::test
