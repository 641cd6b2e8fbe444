#include "sweep/baselines.h"

#include <ATen/ops/randn.h>
#include <ATen/ops/randn_like.h>
#include <ATen/record_function.h>
#include <gtest/gtest.h>
#include <torch/cuda.h>
#include <torch/optim.h>
#include <torch/serialize.h>

#include <sstream>

#include "sweep/optimizers.h"

namespace fracopt {
namespace {

namespace optim = torch::optim;

template <class Optimizer, class Options>
Optimizer with_a_group_each(const std::vector<at::Tensor>& params, Options options) {
  std::vector<optim::OptimizerParamGroup> groups;
  for (const at::Tensor& param : params) {
    // Two groups are alike, one differs in its rate, and one in its decay alone.
    options.lr(groups.size() == 2 ? 0.03 : 0.01).weight_decay(groups.size() == 3 ? 0.2 : 0.1);
    groups.emplace_back(std::vector{param}, std::make_unique<Options>(options));
  }
  return Optimizer(groups, options);
}

/// Halfway, each goes on from the other's checkpoint.
template <class Stock, class Options>
void expect_stock_steps(const Options& options, c10::Device device, bool transposed) {
  std::vector<at::Tensor> ours;
  std::vector<at::Tensor> theirs;
  for (int i = 0; i < 4; ++i) {
    const at::Tensor values = at::randn({5, 7}, at::kDouble).to(device);
    ours.push_back(transposed ? values.t() : values);
    theirs.push_back(ours.back().clone());
  }
  auto fused = with_a_group_each<app::Fused<Stock>>(ours, options);
  auto stock = with_a_group_each<Stock>(theirs, options);
  for (int step = 0; step < 20; ++step) {
    for (size_t i = 0; i < ours.size(); ++i) {
      const bool rests = i == 1 && step % 3 == 0;
      ours[i].mutable_grad() = rests ? at::Tensor() : at::randn_like(ours[i]).contiguous();
      theirs[i].mutable_grad() = rests ? at::Tensor() : ours[i].grad().clone();
    }
    fused.step();
    stock.step();
    if (step != 10) continue;
    std::stringstream of_fused;
    std::stringstream of_stock;
    torch::save(fused, of_fused);
    torch::save(stock, of_stock);
    torch::load(fused, of_stock);
    torch::load(stock, of_fused);
  }
  for (size_t i = 0; i < ours.size(); ++i) EXPECT_TRUE(ours[i].allclose(theirs[i], 0, 1e-12)) << i;
}

void expect_all_stock_steps(c10::Device device, bool transposed) {
  expect_stock_steps<optim::SGD>(optim::SGDOptions(1), device, transposed);
  expect_stock_steps<optim::SGD>(optim::SGDOptions(1).momentum(0.9), device, transposed);
  expect_stock_steps<optim::SGD>(optim::SGDOptions(1).momentum(0.9).dampening(0.5), device,
                                 transposed);
  expect_stock_steps<optim::Adagrad>(optim::AdagradOptions(), device, transposed);
  expect_stock_steps<optim::Adam>(optim::AdamOptions(), device, transposed);
  expect_stock_steps<optim::AdamW>(optim::AdamWOptions(), device, transposed);
}

TEST(Baselines, TakeLibTorchsSteps) {
  expect_all_stock_steps(c10::kCPU, false);
  expect_all_stock_steps(c10::kCPU, true);
}

TEST(Baselines, TakeLibTorchsStepsOnGpu) {
  if (!torch::cuda::is_available()) GTEST_SKIP() << "there is no GPU";
  expect_all_stock_steps(c10::kCUDA, false);
}

TEST(Baselines, StepAllRunsOfARateInOneCall) {
  static int calls = 0;
  for (const char* name : {"sgd", "momentum", "adagrad", "adam", "adamw"}) {
    std::vector<app::Run> runs;
    std::vector<std::vector<at::Tensor>> parameters;
    for (int run = 0; run < 100; ++run) {
      runs.push_back({name, 1, 0, run % 2 == 0 ? 0.1 : 0.2, run / 2});
      parameters.push_back({at::randn({3, 2}), at::randn({3})});
      for (at::Tensor& param : parameters.back()) param.mutable_grad() = at::randn_like(param);
    }
    app::BatchOptimizer optimizer(runs, parameters, {}, 2);
    optimizer.step();
    calls = 0;
    const auto watcher = at::addThreadLocalCallback(at::RecordFunctionCallback(
        [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
          const std::string_view operation = call.name();
          calls +=
              operation.starts_with("aten::_fused") || operation.starts_with("aten::add") ? 1 : 0;
          return nullptr;
        }));
    optimizer.step();
    at::removeCallback(watcher);
    EXPECT_EQ(calls, 2) << name;
  }
}

}  // namespace
}  // namespace fracopt
