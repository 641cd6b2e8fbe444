#include "trial.h"

#include <ATen/ops/randn.h>
#include <ATen/ops/view_as_real.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "archives.h"

namespace fracopt::test {
namespace {

struct Tolerance {
  /// Of the weight and the distance that it has travelled.
  double arithmetic;
  /// Half the last place of a 16-bit weight.
  double storage;
};

Tolerance tolerance_of(const at::Tensor& param) {
  switch (c10::toRealValueType(param.scalar_type())) {
    case at::kDouble:
      return {1e-11, 0};
    case at::kBFloat16:
      return {1e-4, 0x1p-8};
    case at::kHalf:
      return {1e-4, 0x1p-11};
    default:
      return {1e-4, 0};
  }
}

}  // namespace

std::vector<double> values_of(const at::Tensor& tensor) {
  at::Tensor plain = tensor.detach().to_dense().cpu().clone();  // resolves lazy signs and zeros
  if (plain.is_complex()) plain = at::view_as_real(plain);
  plain = plain.to(at::kDouble).contiguous();
  const double* data = plain.const_data_ptr<double>();
  return {data, data + plain.numel()};
}

bool identical(const at::Tensor& a, const at::Tensor& b) {
  return std::ranges::equal(values_of(a), values_of(b), [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

at::Tensor noise_like(const at::Tensor& tensor) {
  const auto type = tensor.is_complex() ? at::kComplexDouble : at::kDouble;
  return at::randn(tensor.sizes(), type).to(tensor.scalar_type()).to(tensor.device());
}

Trial::Trial(const OptimizerRow& row, const std::vector<Group>& groups, const Settings& defaults)
    : optimizer(row.make(groups, *row.options(defaults))), row_(&row) {}

Trial::Trial(const OptimizerRow& row, const Tensors& params, const Settings& settings)
    : Trial(row, std::vector<Group>{Group(params)}, settings) {}

Tensors Trial::params() const {
  Tensors all;
  for (const Group& group : optimizer->param_groups()) {
    all.insert(all.end(), group.params().begin(), group.params().end());
  }
  return all;
}

OracleParam& Trial::oracle_of(const at::Tensor& param) {
  const auto [entry, is_new] = oracles_.try_emplace(param.unsafeGetTensorImpl());
  if (is_new) {
    entry->second.weights = values_of(param);
    entry->second.travelled.resize(entry->second.weights.size());
  }
  return entry->second;
}

void Trial::step() {
  for (const at::Tensor& param : params()) oracle_of(param);
  optimizer->step();
  for (const Group& group : optimizer->param_groups()) {
    const Settings settings = settings_of(group.options());
    std::set<const void*> seen;
    for (const at::Tensor& param : group.params()) {
      if (!seen.insert(param.unsafeGetTensorImpl()).second || !param.grad().defined()) continue;
      OracleParam& oracle = oracle_of(param);
      const std::vector<double> before = oracle.weights;
      oracle.gradients = values_of(param.grad());
      row_->oracle(settings, oracle);
      for (size_t i = 0; i < before.size(); ++i) {
        oracle.travelled[i] += std::abs(oracle.weights[i] - before[i]);
      }
    }
  }
}

void Trial::run(int steps) {
  for (int i = 0; i < steps; ++i) {
    for (const at::Tensor& param : params()) param.mutable_grad() = noise_like(param);
    step();
  }
}

void Trial::expect_oracle_weights() const {
  int number = 0;
  for (const at::Tensor& param : params()) {
    const OracleParam& oracle = oracles_.at(param.unsafeGetTensorImpl());
    const std::vector<double> weights = values_of(param);
    const auto [arithmetic, storage] = tolerance_of(param);
    for (size_t i = 0; i < weights.size(); ++i) {
      const double size = std::abs(oracle.weights[i]);
      const double smallest_half = storage == 0 ? 0 : 0x1p-25;
      ASSERT_NEAR(weights[i], oracle.weights[i],
                  arithmetic * (size + oracle.travelled[i]) + storage * size + smallest_half)
          << "element " << i << " of parameter " << number << ", " << param.scalar_type();
    }
    ++number;
  }
}

void Trial::reload() {
  const std::string bytes = saved(*optimizer);
  std::vector<Group> groups;
  for (const Group& group : optimizer->param_groups()) groups.emplace_back(group.params());
  optimizer = row_->make(groups, *row_->options({}));
  load(*optimizer, bytes);
}

}  // namespace fracopt::test
