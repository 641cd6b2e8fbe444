#include "sweep/baselines.h"

#include <ATen/ops/_fused_adagrad.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/zeros_like.h>
#include <torch/optim/adagrad.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/sgd.h>

#include <algorithm>
#include <map>

namespace fracopt::app {
namespace {

namespace optim = torch::optim;
using Tensors = std::vector<at::Tensor>;
using Slot = std::unique_ptr<optim::OptimizerParamState>;

/// A parameter's buffers, and the number of the step that it is about to take.
struct Ready {
  int64_t step = 0;
  at::Tensor first = {};
  at::Tensor second = {};
};

/// The arguments of one fused call.
template <class Options>
struct Call {
  const Options* options;
  Tensors weights = {}, gradients = {}, first = {}, second = {}, steps = {};
};

template <class State>
State& state_in(Slot& slot) {
  if (!slot) slot = std::make_unique<State>();
  return static_cast<State&>(*slot);
}

const at::Tensor& or_zeros(at::Tensor& buffer, const at::Tensor& param) {
  if (!buffer.defined()) buffer = at::zeros_like(param);
  return buffer;
}

template <class Stock>
struct Kernel;

template <>
struct Kernel<optim::SGD> {
  using Options = optim::SGDOptions;

  static Ready advance(optim::Optimizer& optimizer, const Options& options,
                       const at::Tensor& param) {
    if (options.momentum() == 0) return {};
    auto& state = state_in<optim::SGDParamState>(optimizer.state()[param.unsafeGetTensorImpl()]);
    return {0, or_zeros(state.momentum_buffer(), param)};
  }

  // Without dampening, a buffer of zeros gives the same first step as none.
  static bool suits(const Options& options) { return options.dampening() == 0; }

  static void run(const Call<Options>& call, const Options& options) {
    at::_fused_sgd_(call.weights, call.gradients, call.first, options.weight_decay(),
                    options.momentum(), options.lr(), 0, options.nesterov(), /*maximize=*/false,
                    /*is_first_step=*/false);
  }
};

template <>
struct Kernel<optim::Adagrad> {
  using Options = optim::AdagradOptions;

  static Ready advance(optim::Optimizer& optimizer, const Options& /*options*/,
                       const at::Tensor& param) {
    auto& state =
        state_in<optim::AdagradParamState>(optimizer.state()[param.unsafeGetTensorImpl()]);
    return {++state.step(), or_zeros(state.sum(), param)};
  }

  static bool suits(const Options& /*options*/) { return true; }

  static void run(const Call<Options>& call, const Options& options) {
    at::_fused_adagrad_(call.weights, call.gradients, call.first, call.steps, options.lr(),
                        options.lr_decay(), options.weight_decay(), options.eps(),
                        /*maximize=*/false);
  }
};

template <class OptionsType, class State>
struct AdamKernel {
  using Options = OptionsType;

  static Ready advance(optim::Optimizer& optimizer, const Options& /*options*/,
                       const at::Tensor& param) {
    auto& state = state_in<State>(optimizer.state()[param.unsafeGetTensorImpl()]);
    return {++state.step(), or_zeros(state.exp_avg(), param), or_zeros(state.exp_avg_sq(), param)};
  }

  static bool suits(const Options& options) { return !options.amsgrad(); }

  static void run(const Call<Options>& call, const Options& options) {
    const auto [beta1, beta2] = options.betas();
    const auto kernel = [](const auto&... arguments) {
      std::is_same_v<Options, optim::AdamWOptions> ? at::_fused_adamw_(arguments...)
                                                   : at::_fused_adam_(arguments...);
    };
    kernel(call.weights, call.gradients, call.first, call.second, Tensors(), call.steps,
           options.lr(), beta1, beta2, options.weight_decay(), options.eps(), /*amsgrad=*/false,
           /*maximize=*/false);
  }
};
template <>
struct Kernel<optim::Adam> : AdamKernel<optim::AdamOptions, optim::AdamParamState> {};
template <>
struct Kernel<optim::AdamW> : AdamKernel<optim::AdamWOptions, optim::AdamWParamState> {};

/// Whether the kernels take these tensors: contiguous, on one device, and all float32 or float64.
bool can_fuse(const std::vector<optim::OptimizerParamGroup>& groups) {
  const at::Tensor* first = nullptr;
  for (const auto& group : groups) {
    for (const at::Tensor& param : group.params()) {
      if (first == nullptr) first = &param;
      for (const at::Tensor* each : {&param, &param.grad()}) {
        if (each->defined() &&
            (each->layout() != at::kStrided || !each->is_contiguous() ||
             each->dtype() != first->dtype() || each->device() != first->device())) {
          return false;
        }
      }
    }
  }
  return first != nullptr && (first->dtype() == at::kFloat || first->dtype() == at::kDouble);
}

}  // namespace

template <class Stock>
at::Tensor Fused<Stock>::step(optim::Optimizer::LossClosure closure) {
  using Options = typename Kernel<Stock>::Options;
  const auto options_of = [](const auto& group) -> const Options& {
    return static_cast<const Options&>(group.options());
  };
  const auto& groups = this->param_groups();
  if (closure || !can_fuse(groups) ||
      !std::ranges::all_of(groups, Kernel<Stock>::suits, options_of)) {
    return Stock::step(closure);
  }

  const c10::NoGradGuard no_grad;
  // By rate and step, so that a parameter finds its call at once.
  std::multimap<std::pair<double, int64_t>, Call<Options>> calls;
  for (const auto& group : groups) {
    const Options& options = options_of(group);
    for (const at::Tensor& param : group.params()) {
      if (!param.grad().defined()) continue;
      const Ready ready = Kernel<Stock>::advance(*this, options, param);
      const std::pair key(options.lr(), ready.step);
      auto [found, end] = calls.equal_range(key);
      while (found != end && !(*found->second.options == options)) ++found;
      auto& call = (found != end ? found : calls.insert({key, {&options}}))->second;
      call.weights.push_back(param);
      call.gradients.push_back(param.grad());
      if (ready.first.defined()) call.first.push_back(ready.first);
      if (ready.second.defined()) call.second.push_back(ready.second);
    }
  }
  for (auto& [key, call] : calls) {
    const int64_t step = key.second;
    if (step > 0)
      call.steps.assign(call.weights.size(), call.weights[0].new_full({}, step, at::kFloat));
    Kernel<Stock>::run(call, *call.options);
  }
  return {};
}

void StockOptions::visit(OptionVisitor& visitor) {
  const auto list = [&](auto* options) {
    if (options == nullptr) return;
    if constexpr (requires { options->momentum(); }) {
      if (options->momentum() != 0) visitor.number("momentum", options->momentum(), kBelowOne);
    }
    if constexpr (requires { options->betas(); }) {
      visitor.number("betas[0]", std::get<0>(options->betas()), kBelowOne);
      visitor.number("betas[1]", std::get<1>(options->betas()), kBelowOne);
    }
    if constexpr (requires { options->eps(); }) visitor.number("eps", options->eps(), kPositive);
    visitor.number("weight_decay", options->weight_decay(), kNonNegative);
  };
  list(dynamic_cast<optim::SGDOptions*>(options_));
  list(dynamic_cast<optim::AdagradOptions*>(options_));
  list(dynamic_cast<optim::AdamOptions*>(options_));
  list(dynamic_cast<optim::AdamWOptions*>(options_));
}

template class Fused<optim::SGD>;
template class Fused<optim::Adagrad>;
template class Fused<optim::Adam>;
template class Fused<optim::AdamW>;

}  // namespace fracopt::app
