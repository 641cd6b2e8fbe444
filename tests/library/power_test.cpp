#include <ATen/ops/logspace.h>
#include <ATen/ops/ones_like.h>

#include <cfloat>
#include <cmath>

#include "support/suites.h"

namespace fracopt::test {
namespace {

constexpr double kOrders[] = {1e-9, 0.013, 0.3, 0.6, 0.999, 1.001, 1.2, 1.5, 1.77, 1.99, 2 - 1e-9};

/// `(bases + FLT_MIN)^(1 − order)` as the back end's own loop computes it: a first step of the size
/// of each base, then one on a gradient of 1 at a rate that cancels Γ.
std::vector<double> powers_of(const at::Tensor& bases, double order) {
  const at::Tensor param = at::ones_like(bases);
  FracSGD optimizer({param}, FracSGDOptions(1).delta(FLT_MIN));
  param.mutable_grad() = bases;
  optimizer.step();
  optimizer.options().order(order).lr(std::tgamma(2 - order));
  param.mutable_grad() = at::ones_like(bases);
  optimizer.step();
  return values_of(optimizer.inspect(param).last_step);
}

double worst_error(c10::Device device, c10::ScalarType type, double lowest, double highest) {
  const at::Tensor bases =
      at::logspace(std::log10(lowest), std::log10(highest), 100003, 10, at::kDouble).to(type);
  const std::vector<double> exact_bases = values_of(bases);
  double worst = 0;
  for (const double order : kOrders) {
    const std::vector<double> powers = powers_of(bases.to(device), order);
    for (size_t i = 0; i < powers.size(); ++i) {
      const double error = std::abs(powers[i] / std::pow(exact_bases[i] + FLT_MIN, 1 - order) - 1);
      if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
    }
  }
  return worst;
}

TEST_P(EveryBackend, PowerMeetsItsBoundInFloat32) {
  EXPECT_LT(worst_error(device, at::kFloat, 1e-12, 1e6), 1e-5);
  EXPECT_LT(worst_error(device, at::kFloat, 1.2e-38, 8e37), 2e-5);
}

TEST_P(EveryBackend, PowerMeetsItsBoundInFloat64) {
  EXPECT_LT(worst_error(device, at::kDouble, 1e-12, 1e6), 1e-12);
  EXPECT_LT(worst_error(device, at::kDouble, 1e-40, 4e307), 1e-12);
}

TEST_P(EveryBackend, PowerStaysSaneAtTheEndsOfTheRange) {
  const std::vector<double> bases = {0, 0x1p126, 0x1p127, FLT_MAX / 1.001};
  for (const double order : kOrders) {
    const std::vector<double> powers = powers_of(tensor(bases), order);
    for (size_t i = 0; i < bases.size(); ++i) {
      const double exact = std::pow(bases[i] + FLT_MIN, 1 - order);
      EXPECT_GE(powers[i], exact / 4.01 - FLT_MIN) << bases[i] << " at order " << order;
      EXPECT_LE(powers[i], exact * 4.01) << bases[i] << " at order " << order;
    }
    EXPECT_TRUE(std::isnan(powers_of(tensor({NAN}), order)[0]));
  }
}

}  // namespace
}  // namespace fracopt::test
