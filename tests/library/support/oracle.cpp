#include "oracle.h"

#include <cmath>

namespace fracopt::test {
namespace {

bool takes_plain_step(const Settings& settings, OracleParam& param) {
  const bool is_first = param.numbers["calls"]++ == 0;
  return is_first && settings.contains("plain_first_step") && settings.at("plain_first_step") != 0;
}

/// Moves each weight by `-step(i, g, f, d)`, and remembers the step's size.
template <class Step>
void descend(const Settings& settings, OracleParam& param, double mu, const Step& step) {
  const double sign = settings.at("maximize") != 0 ? -1 : 1;
  const double decay = settings.at("weight_decay");
  const bool decoupled = settings.at("decoupled_weight_decay") != 0;
  const double delta = settings.at("delta");
  const double order = settings.at("order");
  std::vector<double>& d = param.array("last_step");
  for (size_t i = 0; i < d.size(); ++i) {
    double& theta = param.weights[i];
    const double g = sign * param.gradients[i] + (decoupled ? 0 : decay * theta);
    const double u = step(i, g, std::pow(d[i] + delta, 1 - order), d[i]);
    if (decoupled) theta *= 1 - mu * decay;
    theta -= u;
    d[i] = std::abs(u);
  }
}

/// Takes the plain first step if one is due, or else calls `fractional(k, mu)`.
template <class Fractional>
void step_once(const Settings& settings, OracleParam& param, const Fractional& fractional) {
  const double lr = settings.at("lr");
  if (takes_plain_step(settings, param)) {
    descend(settings, param, lr, [&](size_t, double g, double, double) { return lr * g; });
  } else {
    const double k = ++param.numbers["k"];
    fractional(k, lr / std::pow(k, settings.at("lr_power")));
  }
}

double gamma_of(const Settings& settings) { return std::tgamma(2 - settings.at("order")); }

}  // namespace

std::vector<double>& OracleParam::array(const std::string& name) {
  return arrays.try_emplace(name, weights.size(), 0.0).first->second;
}

void oracle_sgd(const Settings& settings, OracleParam& param) {
  const double gamma = gamma_of(settings);
  step_once(settings, param, [&](double /*k*/, double mu) {
    descend(settings, param, mu,
            [&](size_t, double g, double f, double) { return mu * g * f / gamma; });
  });
}

void oracle_adagrad(const Settings& settings, OracleParam& param) {
  const bool printed_form = settings.at("delta_in_accumulator") == 0;
  const double order = settings.at("order");
  const double eps = settings.at("eps");
  std::vector<double>& v = param.array("accumulator");
  step_once(settings, param, [&](double /*k*/, double mu) {
    descend(settings, param, mu, [&](size_t i, double g, double f, double d) {
      const double f0 = printed_form && d > 0 ? std::pow(d, 1 - order) : f;
      v[i] += std::pow(g * f0, 2);
      return mu * g * f / (std::sqrt(v[i]) + eps);
    });
  });
}

void oracle_momentum(const Settings& settings, OracleParam& param) {
  const double gamma = gamma_of(settings);
  std::vector<double>& m = param.array("momentum");
  step_once(settings, param, [&](double k, double mu) {
    const double beta = settings.at("momentum") / std::pow(k, settings.at("momentum_power"));
    const double product = param.numbers.try_emplace("product", 1).first->second *= beta;
    descend(settings, param, mu, [&](size_t i, double g, double f, double) {
      m[i] = beta * m[i] + (1 - beta) * g * f / gamma;
      return mu * m[i] / (1 - product);
    });
  });
}

}  // namespace fracopt::test
