#include <torch/optim.h>

#include "support/suites.h"

namespace fracopt::test {
namespace {

namespace optim = torch::optim;

/// Trains two groups for 200 steps, and a copy of them with ours from step 100. Returns the largest
/// ratio of our step's size to the stock one's in the ten steps after that, and the final distance.
template <class Stock, class Ours>
std::pair<double, double> swap_halfway(auto stock_options,
                                       const typename Ours::OwnOptions& defaults,
                                       c10::Device device) {
  const auto groups_of = [](const Tensors& params) {
    return std::vector{Group({params[0]}), Group({params[1]})};
  };
  const Tensors theirs = {at::randn({30, 4}, device), at::randn({7}, device)};
  const Tensors ours = {theirs[0].clone(), theirs[1].clone()};
  Stock stock(groups_of(theirs), stock_options);
  stock.param_groups()[1].set_options(
      std::make_unique<decltype(stock_options)>(stock_options.lr(0.003).weight_decay(0)));
  Ours swapped(groups_of(ours), defaults);
  double ratio = 0;
  for (int step = 0; step < 200; ++step) {
    if (step == 100) {
      for (size_t i = 0; i < 2; ++i) ours[i].copy_(theirs[i]);
      swapped.import_state(stock);
    }
    for (size_t i = 0; i < 2; ++i) {
      const at::Tensor target = noise_like(ours[i]);
      for (const at::Tensor& param : {theirs[i], ours[i]}) param.mutable_grad() = param.sub(target);
    }
    const Tensors before = {ours[0].clone(), theirs[0].clone()};
    stock.step();
    if (step >= 100) swapped.step();
    if (step < 110)
      ratio = std::max(ratio, ours[0]
                                  .sub(before[0])
                                  .norm()
                                  .div(theirs[0].sub(before[1]).norm())
                                  .template item<double>());
  }
  EXPECT_EQ(swapped.options(1).order(), defaults.order());
  return {ratio, at::cat({ours[0].sub(theirs[0]).flatten(), ours[1].sub(theirs[1])})
                     .abs()
                     .max()
                     .template item<double>()};
}

TEST_P(EveryBackend, GoesOnFromLibTorchsOptimizers) {
  const auto adamw = optim::AdamWOptions(0.01).betas({0.8, 0.99}).weight_decay(0.1);
  EXPECT_LT((swap_halfway<optim::AdamW, FracAdamW>(adamw, {}, device).second), 1e-5);
  EXPECT_LT((swap_halfway<optim::AdamW, FracAdam>(adamw, 1, device).second), 1e-5);
  EXPECT_LT(
      (swap_halfway<optim::Adam, FracAdamW>(optim::AdamOptions(0.01).weight_decay(0.1), 1, device)
           .second),
      1e-5);
  EXPECT_LT(
      (swap_halfway<optim::Adagrad, FracAdagrad>(optim::AdagradOptions(0.1), 1, device).second),
      1e-5);
  const auto sgd = optim::SGDOptions(0.01).weight_decay(0.1);
  EXPECT_LT((swap_halfway<optim::SGD, FracSGD>(sgd, 1, device).second), 1e-5);
  EXPECT_LT((swap_halfway<optim::SGD, FracMomentum>(optim::SGDOptions(sgd).momentum(0.8), 1, device)
                 .second),
            1e-5);
}

TEST_P(EveryBackend, ASwapToAHigherOrderTakesNoLargeSteps) {
  const double ratio = swap_halfway<optim::AdamW, FracAdamW>(optim::AdamWOptions(1e-3),
                                                             FracAdamWOptions().order(1.4), device)
                           .first;
  EXPECT_NEAR(ratio, 1, 0.2);
}

TEST(ImportState, RefusesWhatHasNoCounterpart) {
  const Tensors params = {at::ones({3})};
  params[0].mutable_grad() = at::ones({3});
  const auto refused = [&](const char* name, optim::Optimizer&& stock, const char* words) {
    Trial trial(row_named(name), {at::ones({3})}, {});
    trial.run(1);
    stock.step();
    return refuses_untouched(trial, [&] { trial.optimizer->import_state(stock); }, words);
  };
  EXPECT_TRUE(
      refused("FracAdamW", optim::AdamW(params, optim::AdamWOptions().amsgrad(true)), "amsgrad"));
  EXPECT_TRUE(refused("FracMomentum",
                      optim::SGD(params, optim::SGDOptions(1).momentum(0.9).nesterov(true)),
                      "nesterov"));
  EXPECT_TRUE(
      refused("FracSGD", optim::SGD(params, optim::SGDOptions(1).momentum(0.9)), "counterpart"));
  EXPECT_TRUE(refused("FracAdam", optim::RMSprop(params), "counterpart"));
  EXPECT_TRUE(refused("ASG", optim::SGD(params, 1), "counterpart"));
  EXPECT_TRUE(
      refused("FracAdam", optim::Adam(Tensors{at::ones({3}), at::ones({3})}), "has 1 parameters"));
  const at::Tensor longer = at::ones({4});
  longer.mutable_grad() = at::ones({4});
  EXPECT_TRUE(refused("FracAdam", optim::Adam(Tensors{longer}), "another shape"));
}

}  // namespace
}  // namespace fracopt::test
