#include "cli/flags.h"

#include <gtest/gtest.h>

#include "cli/errors.h"
#include "cli/numbers.h"

namespace fracopt::app {
namespace {

using Numbers = std::vector<double>;

TEST(Numbers, RangesIncludeTheirStopAndHitRoundValues) {
  EXPECT_EQ(parse_numbers("0.6:1.4:0.1"), (Numbers{0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4}));
  EXPECT_EQ(parse_numbers("0.3:-0.1:-0.1"), (Numbers{0.3, 0.2, 0.1, 0, -0.1}));
  EXPECT_EQ(parse_numbers("1:2:0.6, +3,1e-3,2:2:1"), (Numbers{1, 1.6, 3, 0.001, 2}));
}

TEST(Numbers, RefusesWhatIsNoList) {
  for (const char* text :
       {"", "1,", "1,,2", "1x", "nan", "inf", "1e999", "+-1", "1:2", "1:2:0", "2:1:1", "1:2:3:4",
        "0:1:1e-9", "-1e308:1e308:1", "1;2", "1 2", "1:1e5:1,1"}) {
    EXPECT_THROW(parse_numbers(text), c10::Error) << text;
  }
}

class FlagsTest : public testing::Test {
 protected:
  FlagsTest() {
    flags.integer("steps", "", steps, 1, 2'000'000);
    flags.integers("layers", "", layers, 1, 2'000'000);
    flags.toggle("whiten", "", whiten);
    flags.text("out", "", out);
  }

  /// The message, or nothing if the words were accepted.
  std::string parse(std::vector<const char*> words) {
    words.insert(words.begin(), "command");
    try {
      return flags.parse(words) ? "" : "help";
    } catch (const std::exception& error) {
      return one_line(error);
    }
  }

  Flags flags{"command", "", ""};
  int64_t steps = 3;
  std::vector<int64_t> layers = {5};
  bool whiten = false;
  std::string out;
};

TEST_F(FlagsTest, SetsOnlyWhatWasGiven) {
  ASSERT_EQ(parse({"--whiten", "--layers=64,64,1e6", "--out", "a b,c"}), "");
  EXPECT_EQ(layers, (std::vector<int64_t>{64, 64, 1'000'000}));
  EXPECT_TRUE(whiten);
  EXPECT_EQ(out, "a b,c");
  EXPECT_EQ(steps, 3);
  EXPECT_TRUE(flags.given("out"));
  EXPECT_FALSE(flags.given("steps"));
}

TEST_F(FlagsTest, NamesTheFlagAndTheCauseInOneLine) {
  EXPECT_EQ(parse({"--steps", "0"}), "--steps: 0 is not from 1 to 2000000");
  EXPECT_EQ(parse({"--layers", "1.5"}), "--layers: '1.5' is not a whole number");
  EXPECT_EQ(parse({"--steps", "1e30"}), "--steps: '1e30' is too large");
  EXPECT_EQ(parse({"--out", "--whiten"}), "--out: its value is missing");
  EXPECT_EQ(parse({"--out", ""}), "--out: the value is empty");
  EXPECT_EQ(parse({"a\nb"}), "unknown argument 'a b'; see command --help");
}

}  // namespace
}  // namespace fracopt::app
