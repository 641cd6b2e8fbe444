#include <fracopt/fracopt.h>

#include "method.h"

namespace fracopt {
namespace {

using detail::make_method;

// The names are stored in checkpoints.
constexpr auto kSgd = make_method<detail::SgdRule, FracSGDOptions>("FracSGD");
constexpr auto kAdagrad = make_method<detail::AdagradRule, FracAdagradOptions>("FracAdagrad");
constexpr auto kMomentum = make_method<detail::MomentumRule, FracMomentumOptions>("FracMomentum");

}  // namespace

const detail::Method& FracSGDOptions::method() { return kSgd; }
const detail::Method& FracAdagradOptions::method() { return kAdagrad; }
const detail::Method& FracMomentumOptions::method() { return kMomentum; }

}  // namespace fracopt
