#pragma once

// The update rules again, as plain float64 code that shares nothing with the library.

#include <map>
#include <string>
#include <vector>

namespace fracopt::test {

/// Options by name; a flag is 0 or 1.
using Settings = std::map<std::string, double>;

struct OracleParam {
  std::vector<double> weights;
  /// Empty for a parameter that this step skips.
  std::vector<double> gradients;
  /// The sum of each weight's moves, which bounds what rounding can have added up to.
  std::vector<double> travelled;
  std::map<std::string, std::vector<double>> arrays;
  std::map<std::string, double> numbers;

  std::vector<double>& array(const std::string& name);
};

using Oracle = void (*)(const Settings& settings, OracleParam& param);

void oracle_sgd(const Settings& settings, OracleParam& param);
void oracle_adagrad(const Settings& settings, OracleParam& param);
void oracle_momentum(const Settings& settings, OracleParam& param);

}  // namespace fracopt::test
