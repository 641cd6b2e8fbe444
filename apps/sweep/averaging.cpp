#include "sweep/averaging.h"

#include "cli/errors.h"
#include "cli/numbers.h"

namespace fracopt::app {
namespace {

constexpr Range kEtas{0, 1000, true, true, "from 0 to 1000"};

std::optional<AverageOptions> parse(const std::string& scheme, int64_t total_steps) {
  if (scheme == "last") return std::nullopt;
  if (scheme == "uniform") return AverageOptions::uniform();
  const auto parts = split(scheme, ':');
  TORCH_CHECK(parts.size() == 2 && (parts[0] == "suffix" || parts[0] == "poly"), "'", scheme,
              "' is not one of last, uniform, suffix:S, poly:ETA");
  const double value = parse_number(parts[1]);
  if (parts[0] == "suffix") return AverageOptions::suffix(value, total_steps);
  kEtas.check("eta", value);
  return AverageOptions::polynomial(value);
}

}  // namespace

void Averaging::declare(Flags& flags) {
  flags
      .text("average",
            "Score an average of the weights during training: last (none), uniform, suffix:S (of "
            "the last share S of the steps) or poly:ETA (step t counts as t^ETA)",
            scheme)
      .is_extra = true;
}

std::optional<AverageOptions> Averaging::options(int64_t total_steps) const {
  std::optional<AverageOptions> options;
  about("--average", [&] { options = parse(scheme, total_steps); });
  return options;
}

}  // namespace fracopt::app
