#include <cmath>
#include <numeric>

#include "support/archives.h"
#include "support/suites.h"

namespace fracopt::test {
namespace {

TEST_P(EveryBackend, AveragesWeighTheIteratesAsDefined) {
  const std::pair<AverageOptions, std::vector<double>> schemes[] = {
      {AverageOptions::uniform(), {1, 1, 1, 1, 1}},
      {AverageOptions::suffix(0.4, 5), {0, 0, 0, 1, 1}},
      {AverageOptions::suffix(0.01, 5), {0, 0, 0, 0, 1}},
      {AverageOptions::polynomial(1), {1, 2, 3, 4, 5}},
      {AverageOptions::polynomial(2), {1, 3, 6, 10, 15}}};
  for (const auto& [options, weights] : schemes) {
    Tensors params = {noise({0}), noise({3, 4}, at::kComplexFloat).t(),
                      noise({6}).slice(0, 0, 6, 2)};
    for (const c10::ScalarType type : kFloatTypes) params.push_back(noise({131}, type));
    params.push_back(at::Tensor(params.back()));
    IterateAverage average(params, options);
    std::vector<std::vector<double>> sums;
    for (const at::Tensor& param : params) sums.emplace_back(values_of(param).size());
    for (const double weight : weights) {
      for (const at::Tensor& param : params) param.copy_(noise_like(param));
      for (size_t p = 0; p < params.size(); ++p) {
        const std::vector<double> values = values_of(params[p]);
        for (size_t i = 0; i < values.size(); ++i) sums[p][i] += weight * values[i];
      }
      average.update();
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (size_t p = 0; p < params.size(); ++p) {
      const std::vector<double> values = values_of(average.average_of(params[p]));
      const double tolerance = params[p].scalar_type() == at::kDouble ? 1e-14 : 1e-6;
      for (size_t i = 0; i < values.size(); ++i)
        ASSERT_NEAR(values[i], sums[p][i] / total, tolerance);
    }
  }
}

TEST_P(EveryBackend, ALongAverageStillFollowsSmallChanges) {
  const at::Tensor param = tensor({1, -INFINITY});
  IterateAverage average({param}, AverageOptions::uniform());
  for (int t = 0; t < 4000; ++t) {
    if (t == 2000) param.add_(0x1p-15);  // a 2,000th of which is under half the last place
    average.update();
  }
  const std::vector<double> values = values_of(average.average_of(param));
  EXPECT_NEAR(values[0], 1 + 0x1p-16, 0x1p-23);
  EXPECT_EQ(values[1], -INFINITY);
}

TEST_P(EveryBackend, SwappingTheAverageInAndOutLeavesTrainingExact) {
  for (const c10::ScalarType type : kFloatTypes) {
    const at::Tensor param = noise({50}, type).requires_grad_();
    Trial trial(row_named("FracMomentum"), {param, param}, {{"order", 1.2}});
    IterateAverage average({param, param}, AverageOptions::polynomial(3));
    for (int step = 0; step < 4; ++step) {
      const at::Tensor weights = param.detach().clone();
      const at::Tensor loss = param.square().sum();
      average.update();
      loss.backward();  // which an update that wrote to the weights would break
      average.swap_in();
      EXPECT_TRUE(identical(param, average.average_of(param).to(type)));
      EXPECT_EQ(identical(param, weights), step == 0);
      EXPECT_TRUE(refuses([&] { average.update(); }, "swap_out"));
      EXPECT_TRUE(refuses([&] { average.swap_in(); }, "swap_out"));
      EXPECT_TRUE(refuses([&] { saved(average); }, "swap_out"));
      average.swap_out();
      EXPECT_TRUE(identical(param, weights));
      trial.run(1);
    }
    trial.expect_oracle_weights();
    EXPECT_TRUE(refuses([&] { average.swap_out(); }, "not swapped in"));
  }
}

TEST_P(EveryBackend, AnAverageResumesFromItsCheckpoint) {
  const at::Tensor param = tensor({0, 0}, at::kBFloat16);
  IterateAverage unbroken({param}, AverageOptions::suffix(0.75, 4));
  for (const double value : {100, 1, 2}) {
    param.fill_(value);
    unbroken.update();
  }
  param.fill_(6);
  for (const std::string& file : {saved(unbroken), fixture("IterateAverage", saved(unbroken))}) {
    IterateAverage resumed({param}, AverageOptions::polynomial(9));
    load(resumed, file);
    resumed.update();
    EXPECT_EQ(values_of(resumed.average_of(param)), (std::vector<double>{3, 3}));
  }
  IterateAverage other({noise({3})}, AverageOptions::uniform());
  EXPECT_TRUE(refuses([&] { load(other, saved(unbroken)); }, "but [2] in the checkpoint"));
}

TEST_P(EveryBackend, AnAverageLeavesIntegerBuffersAlone) {
  const at::Tensor mean = tensor({1});
  const at::Tensor count = tensor({1}, at::kLong);
  IterateAverage average({count, mean}, AverageOptions::uniform());
  average.update();
  for (const at::Tensor& buffer : {mean, count}) buffer.add_(2);
  average.update();
  average.swap_in();
  EXPECT_EQ(mean.item<double>(), 2);
  EXPECT_EQ(count.item<int64_t>(), 3);
}

TEST(Average, RefusesImpossibleOptions) {
  EXPECT_TRUE(refuses([] { AverageOptions::polynomial(-1); }, "eta is -1"));
  EXPECT_TRUE(refuses([] { AverageOptions::suffix(0, 10); }, "fraction is 0"));
  EXPECT_TRUE(refuses([] { AverageOptions::suffix(0.5, 0); }, "total_steps is 0"));
}

}  // namespace
}  // namespace fracopt::test
