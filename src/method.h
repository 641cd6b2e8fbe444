#pragma once

#include <fracopt/options.h>

#include <memory>
#include <span>

#include "span.h"

namespace fracopt::detail {

/// Joins one rule to one type of options: all that the driver knows of an optimizer.
struct Method {
  const char* name;
  int rule;
  std::span<const char* const> buffer_names;
  bool moves_weights;

  PackedScalars (*advance)(const Options& options, History& history);
  /// The radius of the ball that a group is kept in, or 0.
  double (*radius)(const Options& options);
  /// Null if the options are another optimizer's.
  const Options* (*as_own)(const torch::optim::OptimizerOptions& options);
  std::unique_ptr<Options> (*copy)(const Options& options);
  /// A copy to serve as the optimizer's defaults, whose clones can be told from any other options.
  std::unique_ptr<Options> (*copy_as_defaults)(const Options& options);
  bool (*is_clone_of_defaults)(const Options& options);

  /// A group's options, refused if they are another optimizer's or may have been dropped.
  [[nodiscard]] const Options& own_options(const torch::optim::OptimizerParamGroup& group,
                                           size_t index) const;
  /// The same, refused also if a value is out of range.
  [[nodiscard]] const Options& checked_options(const torch::optim::OptimizerParamGroup& group,
                                               size_t index) const;
};

// LibTorch's add_param_group gives a group a clone of the defaults, whatever options it came with.
// This type lets step() see that it happened.
template <class OptionsType>
struct Defaults final : OptionsType {
  explicit Defaults(const OptionsType& options) : OptionsType(options) {}

  [[nodiscard]] std::unique_ptr<torch::optim::OptimizerOptions> clone() const override {
    return std::make_unique<Defaults>(*this);
  }
};

template <class Rule, class OptionsType>
constexpr Method make_method(const char* name) {
  return {
      .name = name,
      .rule = Rules::index_of<Rule>(),
      .buffer_names = Rule::kBufferNames,
      .moves_weights = kMovesWeights<Rule>,
      .advance =
          [](const Options& options, History& history) {
            return pack(Rule::advance(static_cast<const OptionsType&>(options), history));
          },
      .radius =
          [](const Options& options) {
            const auto& own = static_cast<const OptionsType&>(options);
            if constexpr (requires { own.radius(); }) return own.radius();
            return 0.0;
          },
      .as_own = [](const torch::optim::OptimizerOptions& options) -> const Options* {
        return dynamic_cast<const OptionsType*>(&options);
      },
      .copy = [](const Options& options) -> std::unique_ptr<Options> {
        return std::make_unique<OptionsType>(static_cast<const OptionsType&>(options));
      },
      .copy_as_defaults = [](const Options& options) -> std::unique_ptr<Options> {
        return std::make_unique<Defaults<OptionsType>>(static_cast<const OptionsType&>(options));
      },
      .is_clone_of_defaults =
          [](const Options& options) { return typeid(options) == typeid(Defaults<OptionsType>); },
  };
}

}  // namespace fracopt::detail
