#include <fracopt/convex.h>

#include <numbers>

namespace fracopt {
namespace {

double ratio_of(double distance, double gradient_norm) {
  kPositive.check("distance", distance);
  kPositive.check("gradient_norm", gradient_norm);
  return distance / gradient_norm;
}

double steps_in(int64_t total_steps) {
  kPositive.check("total_steps", static_cast<double>(total_steps));
  return static_cast<double>(total_steps);
}

}  // namespace

SGDEOptions SGDEOptions::from_bounds(double distance, double gradient_norm, int64_t total_steps) {
  return {ratio_of(distance, gradient_norm) / std::sqrt(steps_in(total_steps))};
}

SGDEOptions SGDEOptions::from_bounds(double distance, double gradient_norm) {
  const double lr = std::numbers::sqrt2 * ratio_of(distance, gradient_norm);
  return SGDEOptions(lr).lr_power(0.5).radius(distance);
}

SGDEROptions SGDEROptions::from_bounds(double distance, double gradient_norm, int64_t total_steps) {
  return {ratio_of(distance, gradient_norm) * std::sqrt(steps_in(total_steps) + 1) / 4};
}

ASGOptions ASGOptions::from_bounds(double distance, double gradient_norm) {
  return {ratio_of(distance, gradient_norm) / std::numbers::sqrt2};
}

}  // namespace fracopt
