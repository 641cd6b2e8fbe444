#include "sweep/axes.h"

#include <ranges>
#include <set>

#include "cli/errors.h"
#include "cli/numbers.h"
#include "sweep/grid.h"

namespace fracopt::app {
namespace {

std::map<std::string, double> options_with(const std::string& optimizer, Axes::Choice choice = {}) {
  return options_in_force({optimizer, 1, 1, 1, 0, std::move(choice)}, {});
}

}  // namespace

void Axes::declare(Flags& flags) {
  auto& flag = flags.texts("set",
                           "NAME=VALUES for any other option of the optimizers, such as "
                           "momentum=0.8,0.9; may be repeated",
                           texts_);
  flag.is_new = true;
}

void Axes::settle(const std::vector<std::string>& optimizers) {
  std::set<std::string> known;
  for (const auto& optimizer : optimizers) {
    for (const auto& option : options_with(optimizer)) known.insert(option.first);
  }
  for (const auto& text : texts_) {
    about("--set " + text, [&] {
      auto parts = split(text, '=');
      TORCH_CHECK(parts.size() == 2, "it is not NAME=VALUES");
      std::string& name = parts[0];
      // Shells make brackets awkward.
      if (name == "beta1" || name == "beta2") name = name == "beta1" ? "betas[0]" : "betas[1]";
      TORCH_CHECK(name != "lr" && name != "order" && name != "delta", "give --", name);
      TORCH_CHECK(known.contains(name), "no chosen optimizer has that option; they have ",
                  known.empty() ? "none" : join({known.begin(), known.end()}, ", "));
      std::set<double> values;
      for (const auto& item : split(parts[1], ',')) {
        const auto numbers = parse_numbers(item == "true" ? "1" : item == "false" ? "0" : item);
        values.insert(numbers.begin(), numbers.end());
      }
      for (const auto& optimizer : optimizers) {
        for (const double value : values) options_with(optimizer, {{name, value}});
      }
      TORCH_CHECK(values_.try_emplace(name, values.begin(), values.end()).second,
                  "that option is set twice");
    });
  }
  texts_.clear();
  for (const auto& [name, values] : values_) texts_.push_back(name + "=" + format_numbers(values));
}

std::vector<std::string> Axes::names() const {
  const auto keys = std::views::keys(values_);
  return {keys.begin(), keys.end()};
}

std::vector<Axes::Choice> Axes::choices(const std::string& optimizer) const {
  const auto own = options_with(optimizer);
  std::vector<Choice> all(1);
  for (const auto& [name, values] : values_) {
    if (!own.contains(name)) continue;
    TORCH_CHECK(all.size() * values.size() <= kMaxRuns, "--set makes more than ", kMaxRuns,
                " settings");
    for (const Choice& fewer : std::exchange(all, {})) {
      for (const double value : values) all.emplace_back(fewer).emplace(name, value);
    }
  }
  return all;
}

}  // namespace fracopt::app
