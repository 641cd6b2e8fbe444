#include "support/archives.h"
#include "support/suites.h"

namespace fracopt::test {
namespace {

FracSGD sgd_at_rate(double lr) { return {Tensors{}, FracSGDOptions(lr)}; }

void expect_rates(FracSGD& optimizer, ScheduledLR& scheduler, const std::vector<double>& rates) {
  for (const double rate : rates) {
    EXPECT_NEAR(optimizer.options().lr(), rate, 1e-12);
    scheduler.step();
  }
}

TEST(Schedulers, WarmUpAndStay) {
  FracSGD optimizer = sgd_at_rate(2);
  WarmupLR scheduler(optimizer, 4);
  expect_rates(optimizer, scheduler, {0.5, 1, 1.5, 2, 2, 2});
}

TEST(Schedulers, FallInAStraightLine) {
  FracSGD optimizer = sgd_at_rate(2);
  LinearLR scheduler(optimizer, 6, 2);
  expect_rates(optimizer, scheduler, {1, 2, 2, 1.5, 1, 0.5, 0, 0});
}

TEST(Schedulers, FallAlongACosine) {
  FracSGD optimizer = sgd_at_rate(2);
  CosineLR scheduler(optimizer, 3, 0, 0.5);
  expect_rates(optimizer, scheduler, {2, 1.75, 1.25, 1, 1});
}

TEST(Schedulers, ScaleEachGroupsOwnRate) {
  FracSGD optimizer = sgd_at_rate(2);
  LinearLR scheduler(optimizer, 4);
  scheduler.step();
  optimizer.add_param_group({Tensors{}, std::make_unique<FracSGDOptions>(8)});
  scheduler.step();
  scheduler.step();
  EXPECT_EQ(optimizer.options(0).lr(), 0.5);
  EXPECT_EQ(optimizer.options(1).lr(), 2);
}

TEST(Schedulers, ResumeWhicheverIsLoadedFirst) {
  FracSGD original = sgd_at_rate(2);
  LinearLR schedule(original, 6, 2);
  for (int step = 0; step < 3; ++step) schedule.step();
  for (const bool optimizer_first : {false, true}) {
    FracSGD optimizer = sgd_at_rate(77);
    if (optimizer_first) load<Optimizer>(optimizer, saved<Optimizer>(original));
    LinearLR scheduler(optimizer, 6, 2);
    const std::string file = saved<ScheduledLR>(schedule);
    load<ScheduledLR>(scheduler, optimizer_first ? file : fixture("LinearLR", file));
    if (!optimizer_first) load<Optimizer>(optimizer, saved<Optimizer>(original));
    expect_rates(optimizer, scheduler, {1.5, 1, 0.5, 0});
  }
}

TEST(Schedulers, RefuseAnotherSchedulesFile) {
  FracSGD other = sgd_at_rate(5);
  FracSGD optimizer = sgd_at_rate(2);
  LinearLR scheduler(optimizer, 4);
  const auto refuses_file = [&](const ScheduledLR& source, const std::string& words) {
    return refuses([&] { load<ScheduledLR>(scheduler, saved(source)); }, words);
  };
  EXPECT_TRUE(refuses_file(CosineLR(other, 4), "is of CosineLR"));
  EXPECT_TRUE(refuses_file(LinearLR(other, 9), "total_steps is 4, but 9"));
  other.add_param_group(Group(Tensors{}));
  EXPECT_TRUE(refuses_file(LinearLR(other, 4), "2 parameter groups"));
  expect_rates(optimizer, scheduler, {2, 1.5});
}

TEST(Schedulers, RefuseToFightOverTheRate) {
  FracSGD optimizer = sgd_at_rate(1);
  WarmupLR warmup(optimizer, 100);
  CosineLR cosine(optimizer, 1000);
  warmup.step();
  EXPECT_TRUE(refuses([&] { cosine.step(); }, "one rate scheduler at a time"));
  EXPECT_EQ(optimizer.options().lr(), 0.02);
}

TEST(Schedulers, RefuseImpossibleSettings) {
  FracSGD optimizer = sgd_at_rate(2);
  EXPECT_TRUE(refuses([&] { WarmupLR(optimizer, -1); }, "warmup_steps is -1"));
  EXPECT_TRUE(refuses([&] { LinearLR(optimizer, 0); }, "total_steps is 0"));
  EXPECT_TRUE(refuses([&] { CosineLR(optimizer, 3, 4); }, "total_steps is 3"));
  EXPECT_TRUE(refuses([&] { CosineLR(optimizer, 3, 0, 1.5); }, "final_factor is 1.5"));
  EXPECT_EQ(optimizer.options().lr(), 2);
}

}  // namespace
}  // namespace fracopt::test
