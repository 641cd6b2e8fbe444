#include "optimizer_table.h"

#include <algorithm>

namespace fracopt::test {
namespace {

template <class OptimizerType, class OptionsType>
OptimizerRow row(std::string name, Oracle oracle, int buffers, Settings typical) {
  return {std::move(name),
          oracle,
          buffers,
          std::move(typical),
          [](const Settings& settings) {
            auto options = std::make_unique<OptionsType>(0.1);
            apply_settings(settings, *options);
            return options;
          },
          [](const std::vector<Group>& groups, const Options& defaults) {
            return std::make_unique<OptimizerType>(groups,
                                                   dynamic_cast<const OptionsType&>(defaults));
          }};
}

/// The values that random settings draw from. An option that is not listed is a flag.
const std::map<std::string, std::vector<double>> kChoices = {
    {"lr", {0.003, 0.02, 0.1}},        {"order", {0.1, 0.5, 0.8, 0.95, 1, 1.05, 1.2, 1.5, 1.9}},
    {"delta", {1e-3, 1e-2, 0.5}},      {"lr_power", {0, 0.5, 1}},
    {"weight_decay", {0, 1e-3, 0.1}},  {"eps", {1e-10, 1e-3}},
    {"momentum", {0, 0.1, 0.9, 0.99}}, {"momentum_power", {0, 0.5}},
    {"rate_order", {0, 0, 0, 0.05}},   {"betas[0]", {0, 0.5, 0.9}},
    {"betas[1]", {0.9, 0.999}},        {"radius", {0, 0.05, 1}},
    {"regularization", {0, 0.5, 10}},
};

struct Exchange : OptionVisitor {
  Settings settings;

  void number(std::string_view name, double& value, const Range& /*range*/) override {
    value = settings.try_emplace(std::string(name), value).first->second;
  }
  void flag(std::string_view name, bool& value) override {
    value = settings.try_emplace(std::string(name), value ? 1 : 0).first->second != 0;
  }
};

}  // namespace

const std::vector<OptimizerRow>& optimizer_table() {
  static const std::vector<OptimizerRow> table = {
      row<FracSGD, FracSGDOptions>("FracSGD", oracle_sgd, 1, {{"order", 1.2}, {"lr_power", 0.5}}),
      row<FracAdagrad, FracAdagradOptions>("FracAdagrad", oracle_adagrad, 2, {{"order", 0.7}}),
      row<FracMomentum, FracMomentumOptions>("FracMomentum", oracle_momentum, 1, {{"order", 1.3}}),
      row<FracAdam, FracAdamOptions>("FracAdam", oracle_adam, 2, {{"order", 1.4}}),
      row<SGDE, SGDEOptions>("SGDE", oracle_sgde, 0, {{"lr_power", 0.5}}),
      row<SGDER, SGDEROptions>("SGDER", oracle_sgder, 1, {{"regularization", 2}}),
      row<ASG, ASGOptions>("ASG", oracle_asg, 2, {}),
  };
  return table;
}

const OptimizerRow& row_named(const std::string& name) {
  return *std::ranges::find(optimizer_table(), name, &OptimizerRow::name);
}

Settings settings_of(const torch::optim::OptimizerOptions& options) {
  Exchange exchange;
  dynamic_cast<Options&>(*options.clone()).visit(exchange);
  return exchange.settings;
}

void apply_settings(const Settings& settings, torch::optim::OptimizerOptions& options) {
  Exchange exchange;
  exchange.settings = settings;
  dynamic_cast<Options&>(options).visit(exchange);
}

Settings random_settings(const OptimizerRow& row, std::mt19937& random) {
  Settings settings = settings_of(*row.options({}));
  for (auto& [name, value] : settings) {
    const auto choices = kChoices.find(name);
    value = choices == kChoices.end() ? static_cast<double>(random() % 2)
                                      : choices->second[random() % choices->second.size()];
  }
  // As an offset, since one far above the order gives a rate at which every run diverges.
  if (settings.contains("order") && settings["rate_order"] != 0) {
    settings["rate_order"] += settings["order"];
  }
  return settings;
}

}  // namespace fracopt::test
