#include <ATen/Context.h>
#include <fracopt/optimizer.h>
#include <gtest/gtest.h>

#include "grid.h"

namespace fracopt::detail::cuda {
namespace {

/// The size of each launch's argument, in a step of 150 tensors.
std::vector<size_t> arguments_of(Support support) {
  const PackedScalars scalars{};
  const std::vector<Span> spans(150, Span{{nullptr, nullptr, {}, nullptr, 1}, &scalars});
  std::vector<size_t> sizes;
  int covered = 0;
  for_each_launch({Rules::index_of<AdamRule>(), Formats::index_of<Float64>()}, spans, support,
                  [&](const auto& table, uint32_t /*blocks*/) {
                    sizes.push_back(sizeof(table));
                    covered += table.count;
                  });
  EXPECT_EQ(covered, spans.size());
  return sizes;
}

TEST(Launches, AnRtx5090TakesAStepInOne) {
  EXPECT_EQ(arguments_of(support_for(true, 12080)).size(), 1);
  EXPECT_EQ(support_for(true, 12010), Support::kLongTables);
}

TEST(Launches, AnRtx2060WithDriver525GetsNoArgumentOver4Kb) {
  const Support support = support_for(true, 12000);
  EXPECT_EQ(support, Support::kShortTables);
  EXPECT_LE(std::ranges::max(arguments_of(support)), 4096);
}

TEST(Launches, AGtx1080GetsNone) { EXPECT_EQ(support_for(false, 12020), Support::kNoKernel); }

TEST(Launches, NoCardMeansNoKernel) {
  if (at::hasCUDA()) GTEST_SKIP() << "needs a machine without a GPU";
  EXPECT_EQ(backend_name(c10::kCUDA), "ATen");
  EXPECT_EQ(backend_name({c10::kCUDA, 0}), "ATen");
}

}  // namespace
}  // namespace fracopt::detail::cuda
