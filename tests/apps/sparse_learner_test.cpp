#include <ATen/ops/zeros.h>
#include <fracopt/convex.h>
#include <gtest/gtest.h>

#include <random>

#include "linear/learner.h"

namespace fracopt::app {
namespace {

constexpr int64_t kRows = 1500;
constexpr uint32_t kBlocks = 4;
constexpr uint32_t kBlockWidth = 10;

/// The signal is strong, so that a small ball makes nearly every step project.
TrainingSet generated_set(Loss loss) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  SparseRows rows;
  for (int64_t row = 0; row < kRows; ++row) {
    const double label = normal(random) > -1 ? 1 : -1;
    for (uint32_t block = 0; block < kBlocks; ++block) {
      rows.add_entry(block * kBlockWidth + static_cast<uint32_t>(random() % kBlockWidth),
                     label + normal(random));
    }
    rows.end_row(label);
  }
  return {rows, loss, {}};
}

std::unique_ptr<torch::optim::Optimizer> optimizer_for(const Lesson& lesson, at::Tensor weights) {
  const std::vector params{std::move(weights)};
  const std::string& method = lesson.run.optimizer;
  const double b = lesson.run.lr;
  const double g = lesson.data.gradient_norm();
  if (method == "asg") return std::make_unique<ASG>(params, ASGOptions::from_bounds(b, g));
  if (method == "sgde")
    return std::make_unique<SGDE>(params, SGDEOptions::from_bounds(b, g, kRows));
  if (method == "sgde-decay") return std::make_unique<SGDE>(params, SGDEOptions::from_bounds(b, g));
  return std::make_unique<SGDER>(params, SGDEROptions::from_bounds(b, g, kRows));
}

/// The weights that the library's classes give under each scheme.
std::vector<at::Tensor> library_weights(const Lesson& lesson,
                                        const std::vector<Averaging>& schemes) {
  const SparseRows& rows = lesson.data.rows();
  at::Tensor weights = at::zeros({static_cast<int64_t>(lesson.data.width())}, at::kDouble);
  weights.mutable_grad() = weights.clone();
  const auto optimizer = optimizer_for(lesson, weights);
  std::vector<IterateAverage> averages;
  for (const auto& scheme : schemes) {
    if (const auto options = scheme.options(kRows))
      averages.emplace_back(std::vector{weights}, *options);
  }
  for (size_t row = 0; row < kRows; ++row) {
    const double slope =
        lesson.data.slope(row, 0, dot(rows, row, weights.const_data_ptr<double>()));
    auto* gradient = weights.mutable_grad().zero_().mutable_data_ptr<double>();
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      gradient[rows.columns[i]] = slope * rows.values[i];
    }
    for (auto& average : averages) average.update();
    optimizer->step();
  }
  std::vector results{weights};
  for (const auto& average : averages) results.push_back(average.average_of(weights));
  return results;
}

void expect_same_weights(Lesson lesson) {
  const std::vector<Averaging> schemes = {{"last"},        {"uniform"}, {"suffix:0.5"},
                                          {"suffix:1e-9"}, {"poly:3"},  {"poly:1000"}};
  const auto expected = library_weights(lesson, schemes);
  const auto rows = all_rows(kRows);
  for (size_t i = 0; i < schemes.size(); ++i) {
    lesson.averaging = schemes[i];
    const auto learner = sparse_learner(lesson, kRows);
    learner->learn(std::span(rows).first(100));
    learner->learn(std::span(rows).subspan(100));
    const auto weights = learner->weights();
    const double size = expected[i].abs().max().item<double>();
    ASSERT_GT(size, 0);
    for (size_t column = 0; column < weights.size(); ++column) {
      ASSERT_NEAR(weights[column], expected[i].const_data_ptr<double>()[column], 1e-9 * size)
          << lesson.run.optimizer << ", B " << lesson.run.lr << ", " << schemes[i].scheme;
    }
  }
}

TEST(SparseLearner, GivesTheWeightsOfTheOptimizerClasses) {
  for (const auto& loss : loss_names()) {
    SCOPED_TRACE(loss);
    const TrainingSet data = generated_set(loss_named(loss));
    for (const auto& method : convex_methods()) {
      for (const double distance : {0.05, 5.0}) {
        expect_same_weights({data, 0, {.optimizer = method, .lr = distance}, {}, kRows});
      }
    }
  }
}

}  // namespace
}  // namespace fracopt::app
