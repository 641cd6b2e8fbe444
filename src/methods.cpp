#include <fracopt/fracopt.h>

#include "method.h"

namespace fracopt {
namespace {

using detail::make_method;

// The names are stored in checkpoints.
constexpr auto kSgd = make_method<detail::SgdRule, FracSGDOptions>("FracSGD");
constexpr auto kAdagrad = make_method<detail::AdagradRule, FracAdagradOptions>("FracAdagrad");
constexpr auto kMomentum = make_method<detail::MomentumRule, FracMomentumOptions>("FracMomentum");
constexpr auto kAdam = make_method<detail::AdamRule, FracAdamOptions>("FracAdam");
constexpr auto kSgde = make_method<detail::SgdeRule, SGDEOptions>("SGDE");
constexpr auto kSgder = make_method<detail::SgderRule, SGDEROptions>("SGDER");
constexpr auto kAsg = make_method<detail::AsgRule, ASGOptions>("ASG");
constexpr auto kAverage = make_method<detail::AverageRule, AverageOptions>("IterateAverage");

}  // namespace

const detail::Method& FracSGDOptions::method() { return kSgd; }
const detail::Method& FracAdagradOptions::method() { return kAdagrad; }
const detail::Method& FracMomentumOptions::method() { return kMomentum; }
const detail::Method& FracAdamOptions::method() { return kAdam; }
const detail::Method& SGDEOptions::method() { return kSgde; }
const detail::Method& SGDEROptions::method() { return kSgder; }
const detail::Method& ASGOptions::method() { return kAsg; }
const detail::Method& AverageOptions::method() { return kAverage; }

}  // namespace fracopt
