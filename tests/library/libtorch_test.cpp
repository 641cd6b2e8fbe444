// The tests that need LibTorch's modules and optimizers, whose headers are slow.

#include <torch/nn/modules/linear.h>
#include <torch/optim.h>
#include <torch/serialize.h>

#include <sstream>

#include "state/record.h"
#include "support/archives.h"
#include "support/suites.h"

namespace fracopt::test {
namespace {

/// Steps both optimizers, whose first parameters start equal, on the same gradients.
void expect_same_path(torch::optim::Optimizer&& ours, torch::optim::Optimizer&& theirs) {
  const at::Tensor a = ours.param_groups()[0].params()[0];
  const at::Tensor b = theirs.param_groups()[0].params()[0];
  for (int step = 0; step < 30; ++step) {
    a.mutable_grad() = noise_like(a);
    b.mutable_grad() = a.grad().clone();
    ours.step();
    theirs.step();
  }
  const double tolerance = a.scalar_type() == at::kDouble ? 1e-13 : 1e-5;
  EXPECT_LT((a - b).abs().max().item<double>(), tolerance);
}

TEST_P(EveryBackend, OrderOneIsLibTorchsOptimizer) {
  namespace optim = torch::optim;
  for (const c10::ScalarType type : {at::kFloat, at::kDouble}) {
    for (const double decay : {0.0, 0.05}) {
      const at::Tensor initial = noise({100}, type);
      const auto params = [&] { return Tensors{initial.clone()}; };
      expect_same_path(FracSGD(params(), FracSGDOptions(0.1).weight_decay(decay)),
                       optim::SGD(params(), optim::SGDOptions(0.1).weight_decay(decay)));
      expect_same_path(FracAdagrad(params(), FracAdagradOptions(0.1).weight_decay(decay)),
                       optim::Adagrad(params(), optim::AdagradOptions(0.1).weight_decay(decay)));
      const auto adam = FracAdamOptions(0.01).betas({0.8, 0.95}).weight_decay(decay);
      expect_same_path(
          FracAdam(params(), adam),
          optim::Adam(params(), optim::AdamOptions(0.01).betas({0.8, 0.95}).weight_decay(decay)));
      expect_same_path(
          FracAdam(params(),
                   FracAdamOptions(0.01).weight_decay(decay).decoupled_weight_decay(true)),
          optim::AdamW(params(), optim::AdamWOptions(0.01).weight_decay(decay)));
    }
  }
}

TEST_P(EveryOptimizer, FollowsAModuleThatIsMovedOrLoaded) {
  torch::nn::Linear model(4, 3);
  Trial trial = start(model->parameters());
  trial.run(2);
  model->to(device, at::kDouble);
  trial.run(2);
  std::stringstream file;
  torch::save(model, file);
  torch::load(model, file);
  trial.run(2);
  model->to(at::kFloat);
  trial.step();  // on the float64 gradients that the module left behind
  trial.expect_oracle_weights();
  EXPECT_TRUE(model->weight.is_same(trial.params()[0]));
}

TEST_P(EveryOptimizer, RefusesNewerForeignAndDamagedFiles) {
  Trial trial = start({noise({5})});
  trial.run(2);
  const auto refuses_archive = [&](torch::serialize::OutputArchive& archive, const char* words) {
    std::ostringstream file;
    archive.save_to(file);
    return refuses_untouched(trial, [&] { load(*trial.optimizer, file.str()); }, words);
  };

  torch::serialize::OutputArchive foreign;
  torch::optim::RMSprop({noise({5})}).save(foreign);
  EXPECT_TRUE(refuses_archive(foreign, "holds no fracopt optimizer"));

  torch::serialize::OutputArchive newer;
  trial.optimizer->save(newer);
  newer.write("fracopt_optimizer_version", c10::IValue(99));
  EXPECT_TRUE(refuses_archive(newer, "format version 99"));

  const std::string bytes = saved(*trial.optimizer);
  torch::serialize::InputArchive input;
  input.load_from(bytes.data(), bytes.size());
  const detail::Record good = detail::read_record(input, "optimizer");
  EXPECT_EQ(good.text("optimizer"), row().name);
  const auto refuses_edit = [&](const auto& edit, const char* words) {
    detail::Record record = good;
    edit(record);
    torch::serialize::OutputArchive archive;
    detail::write_record(archive, "optimizer", record);
    return refuses_archive(archive, words);
  };
  EXPECT_TRUE(refuses_edit([](auto& r) { r.numbers["group0/param0/steps"] = -1; }, "damaged"));
  EXPECT_TRUE(refuses_edit([](auto& r) { r.numbers.erase("group0/lr"); }, "damaged"));
  if (good.tensors.empty()) return;
  EXPECT_TRUE(refuses_edit([](auto& r) { r.tensors.clear(); }, "damaged"));
  EXPECT_TRUE(refuses_edit([&](auto& r) { r.tensors.begin()->second = noise({3}); }, "damaged"));
}

TEST(Checkpoint, OneArchiveHoldsAModelOptimizerAndScheduler) {
  torch::nn::Linear model(2, 2);
  FracMomentum optimizer(model->parameters(), 0.5);
  LinearLR scheduler(optimizer, 4);
  const auto train = [&] {
    model->weight.mutable_grad() = at::ones({2, 2});
    optimizer.step();
    scheduler.step();
  };
  train();
  const StateSnapshot expected = optimizer.inspect(model->weight);
  torch::serialize::OutputArchive output;
  output << model << optimizer << scheduler;
  model->weight.mutable_grad() = at::zeros({2, 2});
  optimizer.step();  // must not reach the archive
  std::stringstream file;
  output.save_to(file);

  train();
  torch::serialize::InputArchive input;
  input.load_from(file);
  input >> model >> optimizer >> scheduler;
  EXPECT_EQ(optimizer.options().lr(), 0.375);
  EXPECT_TRUE(identical(optimizer.inspect(model->weight).buffers.at("momentum"),
                        expected.buffers.at("momentum")));
}

TEST(Schedulers, WorkOnLibTorchsOptimizers) {
  torch::optim::Adam adam(Tensors{at::zeros({1})}, 2.0);
  LinearLR scheduler(adam, 4);
  scheduler.step();
  EXPECT_EQ(adam.param_groups()[0].options().get_lr(), 1.5);
}

}  // namespace
}  // namespace fracopt::test
