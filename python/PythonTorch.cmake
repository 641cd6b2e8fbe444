# Finds the PyTorch that Python would import. If there is one, it sets FRACOPT_PYTHON_TORCH_ROOT
# and FRACOPT_PYTHON_TORCH_VERSION. Under pip, that is the LibTorch to build against.

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)

if(Python_FOUND)
  # Quicker than importing torch. conda keeps links in torch/lib, and the headers by their targets.
  execute_process(COMMAND "${Python_EXECUTABLE}" -c [[
import importlib.util, pathlib, runpy
package = pathlib.Path(importlib.util.find_spec("torch").origin).parent
root = (package / "lib" / "libtorch_cpu.so").resolve(strict=True).parents[1]
print(root, runpy.run_path(str(package / "version.py"))["__version__"], sep=";", end="")
]] OUTPUT_VARIABLE python_torch ERROR_QUIET)
  list(POP_FRONT python_torch FRACOPT_PYTHON_TORCH_ROOT FRACOPT_PYTHON_TORCH_VERSION)
endif()

if(SKBUILD)
  if(NOT Python_FOUND)
    message(FATAL_ERROR "fracopt needs Python's headers. On Debian or Ubuntu, install python3-dev.")
  elseif(NOT FRACOPT_PYTHON_TORCH_ROOT)
    message(FATAL_ERROR "fracopt is built against your own PyTorch, but the build cannot see one. "
                        "Install torch and scikit-build-core, then pass --no-build-isolation to pip.")
  endif()
  set(FRACOPT_TORCH_ROOT "${FRACOPT_PYTHON_TORCH_ROOT}" CACHE PATH "LibTorch's folder" FORCE)
endif()
