#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/flags.h"

namespace fracopt::app {

/// The `--set` flag: further axes of the grid, one for each option that it names.
class Axes {
 public:
  using Choice = std::map<std::string, double>;

  void declare(Flags& flags);
  /// Follows parsing. Refuses an option that none of the optimizers has, or a value out of range.
  void settle(const std::vector<std::string>& optimizers);

  [[nodiscard]] std::vector<std::string> names() const;
  /// Every combination of values of the options that this optimizer has.
  [[nodiscard]] std::vector<Choice> choices(const std::string& optimizer) const;

 private:
  std::vector<std::string> texts_;
  std::map<std::string, std::vector<double>> values_;
};

}  // namespace fracopt::app
