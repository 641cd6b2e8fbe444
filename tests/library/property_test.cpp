#include <algorithm>
#include <numeric>

#include "support/suites.h"

namespace fracopt::test {
namespace {

/// The same numbers in a random layout: dimensions in any order, with or without gaps and offset.
at::Tensor in_random_layout(const at::Tensor& values, std::mt19937& random) {
  std::vector<int64_t> dims(values.dim());
  std::iota(dims.begin(), dims.end(), 0);
  std::shuffle(dims.begin(), dims.end(), random);
  std::vector<int64_t> strides(values.dim());
  int64_t extent = 1;
  for (const int64_t dim : dims) {
    strides[dim] = extent * (random() % 6 == 0 ? 2 : 1);
    extent = strides[dim] * std::max<int64_t>(values.size(dim), 1);
  }
  const auto offset = static_cast<int64_t>(random() % 2 == 0 ? 0 : random() % 8);
  return values.new_zeros({extent + offset})
      .as_strided(values.sizes(), strides, offset)
      .copy_(values)
      .detach();
}

TEST_P(EveryOptimizer, SurvivesRandomMixtures) {
  constexpr c10::ScalarType kTypes[] = {at::kFloat, at::kDouble, at::kBFloat16, at::kHalf,
                                        at::kComplexFloat};
  for (unsigned seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    const auto random_group = [&] {
      Tensors params(1 + random() % 4);
      for (at::Tensor& param : params) {
        std::vector<int64_t> sizes(random() % 4);
        for (int64_t& size : sizes) size = static_cast<int64_t>(random() % 8);
        param = in_random_layout(noise(sizes, kTypes[random() % std::size(kTypes)]), random);
      }
      if (random() % 4 == 0) params.push_back(at::Tensor(params.front()));
      return Group(params, row().options(random_settings(row(), random)));
    };

    Trial trial(row(), {random_group(), random_group()}, {});
    for (int step = 0; step < 12; ++step) {
      if (random() % 10 == 0) trial.optimizer->add_param_group(random_group());
      if (random() % 8 == 0) trial.reload();
      for (const at::Tensor& param : trial.params()) {
        if (random() % 12 == 0) param.set_data(in_random_layout(param, random));
        param.mutable_grad() =
            random() % 5 == 0 ? at::Tensor() : in_random_layout(noise_like(param), random);
      }
      trial.step();
    }
    trial.expect_oracle_weights();
  }
}

}  // namespace
}  // namespace fracopt::test
