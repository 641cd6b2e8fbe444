#pragma once

#include <c10/util/Exception.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace fracopt::app {

enum class Loss { kHinge, kLogistic, kSquared };

/// In the sequence of `Loss`.
inline std::vector<std::string> loss_names() { return {"hinge", "logistic", "squared"}; }

inline Loss loss_named(const std::string& name) {
  const auto names = loss_names();
  const auto found = std::ranges::find(names, name);
  TORCH_CHECK(found != names.end(), "there is no loss '", name, "'");
  return static_cast<Loss>(found - names.begin());
}

/// For the two classifying losses the target is 1 or -1.
inline double loss_at(Loss loss, double output, double target) {
  if (loss == Loss::kSquared) return (output - target) * (output - target) / 2;
  const double margin = output * target;
  if (loss == Loss::kHinge) return std::max(1 - margin, 0.0);
  return std::max(-margin, 0.0) + std::log1p(std::exp(-std::abs(margin)));
}

/// The loss's derivative by the output.
inline double slope_at(Loss loss, double output, double target) {
  if (loss == Loss::kSquared) return output - target;
  const double margin = output * target;
  if (loss == Loss::kHinge) return margin < 1 ? -target : 0;
  return -target / (1 + std::exp(margin));
}

}  // namespace fracopt::app
