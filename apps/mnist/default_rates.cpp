#include "mnist/default_rates.h"

#include <algorithm>
#include <array>

namespace fracopt::app {
namespace {

struct Rates {
  const char* optimizer;
  /// For the paper's schedule, network and loss.
  double paper;
  /// For the paper's schedule with ReLU or cross-entropy, whose gradients are larger.
  double paper_schedule;
  double other_schedules;
};

constexpr std::array kRates = {
    Rates{"frac-sgd", 3, 0.5, 0.2},      Rates{"frac-adagrad", 0.03, 0.03, 0.03},
    Rates{"frac-momentum", 3, 0.5, 0.2}, Rates{"sgd", 3, 0.5, 0.2},
    Rates{"momentum", 1, 0.3, 0.1},      Rates{"adagrad", 0.03, 0.03, 0.03},
    Rates{"adam", 0.003, 0.003, 0.003},  Rates{"adamw", 0.003, 0.003, 0.003},
};

}  // namespace

double default_mnist_rate(const std::string& optimizer, const Recipe& recipe) {
  const auto* rates = std::ranges::find(kRates, optimizer, &Rates::optimizer);
  TORCH_CHECK(rates != kRates.end(), optimizer, " has no default rate; give --lr");
  if (recipe.optimizer.schedule != "paper") return rates->other_schedules;
  const auto& network = recipe.architecture;
  const bool gentle = network.activation != "relu" && network.loss == "squared";
  return gentle ? rates->paper : rates->paper_schedule;
}

}  // namespace fracopt::app
