#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "support/suites.h"

namespace fracopt::test {
namespace {

/// The log-log slope of average regret from T = 1e3 to 1e5, on losses `g · θ` with random signs g
/// and θ in [−1, 1]. Each element is a problem of its own.
template <class OptimizerType, class OptionsType>
double regret_slope(double order) {
  constexpr int kProblems = 256;
  const at::Tensor param = at::zeros({kProblems}, at::kDouble);
  param.mutable_grad() = at::zeros({kProblems}, at::kDouble);
  auto* weights = param.mutable_data_ptr<double>();
  auto* gradients = param.grad().mutable_data_ptr<double>();
  OptimizerType optimizer({param}, OptionsType::paper(1, order));

  std::mt19937_64 random(3);
  std::vector<double> gradient_sums(kProblems);
  std::vector<double> average_regrets;
  double loss = 0;
  for (int t = 1; t <= 100000; ++t) {
    uint64_t signs = 0;
    for (int i = 0; i < kProblems; ++i, signs >>= 1) {
      if (i % 64 == 0) signs = random();
      gradients[i] = static_cast<double>(signs & 1) * 2 - 1;
      weights[i] = std::clamp(weights[i], -1.0, 1.0);
      loss += gradients[i] * weights[i];
      gradient_sums[i] += gradients[i];
    }
    optimizer.step();
    if (t == 1000 || t == 100000) {
      double best_fixed_loss = 0;
      for (const double sum : gradient_sums) best_fixed_loss -= std::abs(sum);
      average_regrets.push_back((loss - best_fixed_loss) / t);
    }
  }
  return std::log(average_regrets[1] / average_regrets[0]) / std::log(100);
}

TEST(Regret, FallsAsOneOverRootT) {
  for (const double order : {0.7, 1.3}) {
    EXPECT_NEAR((regret_slope<FracSGD, FracSGDOptions>(order)), -0.5, 0.06) << order;
    EXPECT_NEAR((regret_slope<FracAdagrad, FracAdagradOptions>(order)), -0.5, 0.06) << order;
    EXPECT_NEAR((regret_slope<FracMomentum, FracMomentumOptions>(order)), -0.5, 0.06) << order;
  }
}

}  // namespace
}  // namespace fracopt::test
