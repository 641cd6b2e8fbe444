#include "state/checkpoint.h"
#include "support/suites.h"

namespace fracopt::test {
namespace {

/// As FracSGD's options would be if format 2 added two.
struct GrownOptions : FracOptions<GrownOptions> {
  explicit GrownOptions(double lr) : FracOptions(lr) {}

  void visit(OptionVisitor& visitor) override {
    FracOptions::visit(visitor);
    visitor.since(2, 0);
    visitor.number("clip", clip, kNonNegative);
    visitor.since(2, 1);
    visitor.flag("plain_first_step", is_plain);
  }
  [[nodiscard]] bool plain_first_step() const { return is_plain; }

  double clip = 5;
  bool is_plain = false;
};

TEST(Formats, AnOlderFileGivesANewOptionItsOlderValue) {
  const auto method = detail::make_method<detail::SgdRule, GrownOptions>("Grown");
  GrownOptions options(0.5);
  detail::Groups groups;
  detail::States states;
  detail::Record record = detail::save_optimizer(method, options, groups, states);
  record.numbers.erase("defaults/clip");
  record.numbers.erase("defaults/plain_first_step");

  options.lr(7);
  record.format = 2;
  EXPECT_TRUE(refuses([&] { load_optimizer(record, method, options, groups, states); },
                      "no defaults/clip"));
  record.format = 1;
  load_optimizer(record, method, options, groups, states);
  EXPECT_EQ(std::tuple(options.lr(), options.clip, options.is_plain), std::tuple(0.5, 0, true));
}

TEST(Formats, EveryOneUpToThePresentIsRead) {
  EXPECT_NO_THROW(detail::check_format(1, 3));
  EXPECT_TRUE(refuses([] { detail::check_format(4, 3); }, "reads format 1 to 3"));
}

TEST(OptimizerTable, RefusesAMisspeltOption) {
  EXPECT_THROW(row_named("FracSGD").options({{"oder", 1.2}}), std::logic_error);
}

}  // namespace
}  // namespace fracopt::test
