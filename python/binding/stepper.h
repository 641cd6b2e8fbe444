#pragma once

#include <c10/util/ScopeExit.h>

#include <memory>
#include <vector>

#include "driver.h"
#include "inspection.h"
#include "option_dicts.h"
#include "state_dicts.h"

namespace fracopt::python {

/// Runs the driver on a Python optimizer's `param_groups` and `state`. It keeps nothing of either
/// between calls, so whatever Python code does to them holds.
class Stepper {
 public:
  using MakeOptions = std::unique_ptr<Options> (*)(double lr);

  Stepper(const detail::Method& method, MakeOptions make_options)
      : make_options_(make_options),
        option_dicts_(*make_options(0)),
        state_dicts_(method),
        driver_(method) {}

  [[nodiscard]] py::dict defaults(py::handle lr) const {
    return option_dicts_.write(*make_options_(as_number(lr, "lr")));
  }

  /// A group's options as plain Python values.
  [[nodiscard]] py::dict checked_options(const py::dict& group) const {
    return option_dicts_.write(*options_of(group));
  }

  /// Refuses options, parameters and state that a step would refuse, gradients aside.
  void check(const py::list& groups, const py::dict& state) const {
    const Contents contents = read(groups, state);
    detail::Aliasing().check(contents.groups);
    for (const Slot& slot : contents.slots) {
      const at::Tensor& param = THPVariable_Unpack(slot.param.ptr());
      const detail::ParamState* found = detail::find_state(contents.states, param);
      TORCH_CHECK_VALUE(found == nullptr || found->fits(param), "the state of ", slot.position,
                        " does not have that parameter's shape, ", param.sizes());
    }
  }

  void step(const py::list& groups, const py::dict& state) {
    TORCH_CHECK(!is_stepping_, "step() is already running on another thread");
    is_stepping_ = true;
    const auto on_exit = c10::make_scope_exit([this] { is_stepping_ = false; });
    Contents contents = read(groups, state);
    {
      const py::gil_scoped_release other_threads_run;
      driver_.step(contents.groups, contents.states);
    }
    for (Slot& slot : contents.slots) {
      auto* found = detail::find_state(contents.states, THPVariable_Unpack(slot.param.ptr()));
      if (found == nullptr) continue;
      if (!slot.entry) state[slot.param] = slot.entry = py::dict();
      state_dicts_.write(*found, py::reinterpret_borrow<py::dict>(slot.entry));
    }
  }

  [[nodiscard]] py::tuple inspect(const py::list& groups, const py::dict& state,
                                  const at::Tensor& param) const {
    const Contents contents = read(groups, state);
    const StateSnapshot snapshot =
        detail::snapshot_of(driver_.method(), contents.groups, contents.states, param);
    return py::make_tuple(snapshot.steps, snapshot.last_step, snapshot.buffers);
  }

  [[nodiscard]] double mean_fractional_factor(const py::list& groups, const py::dict& state,
                                              size_t group) const {
    const Contents contents = read(groups, state);
    return detail::mean_factor_of(driver_.method(), contents.groups, contents.states, group);
  }

 private:
  struct Slot {
    py::object param;
    /// Its dict in `state`, or null.
    py::object entry;
    detail::Position position;
  };

  struct Contents {
    detail::Groups groups;
    detail::States states;
    std::vector<Slot> slots;
  };

  [[nodiscard]] std::unique_ptr<Options> options_of(const py::dict& group) const {
    std::unique_ptr<Options> options = make_options_(0);
    option_dicts_.read(group, *options);
    return options;
  }

  [[nodiscard]] Contents read(const py::list& groups, const py::dict& state) const {
    Contents contents;
    contents.groups.reserve(groups.size());
    contents.states.reserve(state.size());
    contents.slots.reserve(state.size());
    for (const py::handle item : groups) {
      const auto group = item.cast<py::dict>();
      const py::list listed = group[params_key_];
      std::vector<at::Tensor> params;
      params.reserve(listed.size());
      for (const py::handle param : listed) {
        const detail::Position position{contents.groups.size(), params.size()};
        params.push_back(read_param(param, position, state, contents));
      }
      contents.groups.emplace_back(std::move(params), options_of(group));
    }
    return contents;
  }

  const at::Tensor& read_param(py::handle source, detail::Position position, const py::dict& state,
                               Contents& contents) const {
    TORCH_CHECK_TYPE(THPVariable_Check(source.ptr()), position, " is not a tensor");
    const at::Tensor& param = THPVariable_Unpack(source.ptr());
    check_unwrapped(param, "", position);
    check_unwrapped(param.unsafeGetTensorImpl()->grad(), "the gradient of ", position);
    const py::object entry = lookup(state, source);
    contents.slots.push_back({py::reinterpret_borrow<py::object>(source), entry, position});
    if (!entry) return param;
    TORCH_CHECK_TYPE(PyDict_Check(entry.ptr()), "the state of ", position, " is not a dict");
    const auto dict = py::reinterpret_borrow<py::dict>(entry);
    if (dict.empty()) return param;
    auto loaded = std::make_unique<detail::ParamState>(param);
    state_dicts_.read(dict, position, *loaded);
    contents.states[param.unsafeGetTensorImpl()] = std::move(loaded);
    return param;
  }

  MakeOptions make_options_;
  OptionDicts option_dicts_;
  StateDicts state_dicts_;
  py::str params_key_ = key_for("params");
  detail::Driver driver_;
  bool is_stepping_ = false;
};

}  // namespace fracopt::python
