#pragma once

#include <c10/util/Exception.h>
#include <pybind11/pybind11.h>

#include <string>
#include <string_view>

namespace fracopt::python {

namespace py = pybind11;

/// An interned string, which a dict finds by its address.
inline py::str key_for(std::string_view name) {
  return py::reinterpret_steal<py::str>(PyUnicode_InternFromString(std::string(name).c_str()));
}

/// Null if the key is missing. A defaultdict stays as it is.
inline py::object lookup(const py::dict& dict, py::handle key) {
  PyObject* value = PyDict_GetItemWithError(dict.ptr(), key.ptr());
  if (value == nullptr && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return py::reinterpret_borrow<py::object>(value);
}

inline std::string shown(py::handle value) { return py::repr(value); }

/// Takes whatever has `__float__`, such as a NumPy number or a tensor of one element.
inline double as_number(py::handle value, std::string_view name) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    TORCH_CHECK_TYPE(false, name, " is ", shown(value), ", but must be a number");
  }
  return number;
}

}  // namespace fracopt::python
