// fracopt._native, whose types are in _native.pyi.

#include <fracopt/fracopt.h>
#include <pybind11/stl.h>

#include "record.h"
#include "stepper.h"

namespace fracopt::python {
namespace {

template <class OptionsType>
void add_optimizer(const py::dict& steppers) {
  steppers[OptionsType::method().name] = py::cpp_function([] {
    return std::make_unique<Stepper>(
        OptionsType::method(),
        [](double lr) -> std::unique_ptr<Options> { return std::make_unique<OptionsType>(lr); });
  });
}

/// The same preset, giving a dict.
template <class OptionsType, class... Arguments>
auto giving_dict(OptionsType (*preset)(Arguments...)) {
  return [preset](Arguments... arguments) {
    return with_value_errors([&] {
      OptionsType options = preset(arguments...);
      return OptionDicts(options).write(options);
    });
  };
}

void define(py::module_& module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {  // NOLINT
    try {
      std::rethrow_exception(thrown);
    } catch (const c10::Error&) {
      torch::translate_exception_to_python(thrown);
    }
  });

  py::class_<Stepper>(module, "Stepper", py::module_local())
      .def("defaults", &Stepper::defaults)
      .def("checked_options", &Stepper::checked_options)
      .def("check", &Stepper::check)
      .def("step", &Stepper::step)
      .def("inspect", &Stepper::inspect)
      .def("mean_fractional_factor", &Stepper::mean_fractional_factor);

  const py::dict steppers;
  add_optimizer<FracSGDOptions>(steppers);
  add_optimizer<FracAdagradOptions>(steppers);
  add_optimizer<FracMomentumOptions>(steppers);
  add_optimizer<FracAdamOptions>(steppers);
  add_optimizer<SGDEOptions>(steppers);
  add_optimizer<SGDEROptions>(steppers);
  add_optimizer<ASGOptions>(steppers);
  module.attr("STEPPERS") = steppers;

  module.def("frac_sgd_paper", giving_dict(&FracSGDOptions::paper));
  module.def("frac_adagrad_paper", giving_dict(&FracAdagradOptions::paper));
  module.def("frac_momentum_paper", giving_dict(&FracMomentumOptions::paper));
  module.def("sgde_from_bounds",
             giving_dict(py::overload_cast<double, double>(&SGDEOptions::from_bounds)));
  module.def("sgde_from_bounds",
             giving_dict(py::overload_cast<double, double, int64_t>(&SGDEOptions::from_bounds)));
  module.def("sgder_from_bounds", giving_dict(&SGDEROptions::from_bounds));
  module.def("asg_from_bounds", giving_dict(&ASGOptions::from_bounds));

  module.attr("FORMAT_VERSION") = detail::kFormatVersion;
  module.def("backend_name",
             [](const std::string& device) { return backend_name(c10::Device(device)); });
}

}  // namespace
}  // namespace fracopt::python

PYBIND11_MODULE(_native, module) { fracopt::python::define(module); }
