# Defines fracopt::torch, and FRACOPT_TORCH_HAS_CUDA and FRACOPT_TORCH_VERSION.
#
# It wraps the caller's `torch` target if there is one. Otherwise it finds LibTorch itself, because
# find_package(Torch) aborts on a CUDA build, such as PyPI's wheel, without a CUDA Toolkit.

# Passes the paths found to the caller's scope through the cache alone.
function(_fracopt_locate_torch)
  set(roots ${Torch_ROOT} $ENV{Torch_ROOT} ${TORCH_INSTALL_PREFIX})
  if(Torch_DIR)
    list(APPEND roots "${Torch_DIR}/../../..")
  endif()
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
    # torch.utils.cmake_prefix_path is two levels below the root.
    list(APPEND roots "${prefix}" "${prefix}/../..")
  endforeach()
  set(marker include/torch/csrc/api/include/torch/version.h)
  find_path(FRACOPT_TORCH_ROOT ${marker} PATHS ${roots} ENV CMAKE_PREFIX_PATH NO_DEFAULT_PATH)
  if(NOT FRACOPT_TORCH_ROOT)
    execute_process(
      COMMAND python3 -c "import importlib.util as u, os; print(os.path.dirname(u.find_spec('torch').origin))"
      OUTPUT_VARIABLE wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_path(FRACOPT_TORCH_ROOT ${marker} PATHS ${wheel} ENV CONDA_PREFIX NO_DEFAULT_PATH)
  endif()
  if(NOT FRACOPT_TORCH_ROOT)
    message(FATAL_ERROR "fracopt needs LibTorch 2.10 or later. Set CMAKE_PREFIX_PATH to an unpacked "
                        "LibTorch, a conda environment, or the `torch` folder of a pip install.")
  endif()
endfunction()

function(_fracopt_define_torch)
  _fracopt_locate_torch()
  get_filename_component(root "${FRACOPT_TORCH_ROOT}" ABSOLUTE)
  set(header "${root}/include/torch/headeronly/version.h")
  if(NOT EXISTS "${header}") # an older release, which is refused below
    set(header "${root}/include/torch/csrc/api/include/torch/version.h")
  endif()
  file(STRINGS "${header}" numbers REGEX "define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${numbers}")
  list(JOIN numbers "." version)
  if(version VERSION_LESS 2.10)
    message(FATAL_ERROR "fracopt needs LibTorch 2.10 or later, but ${root} has ${version}.")
  endif()
  set(FRACOPT_TORCH_VERSION "${version}" PARENT_SCOPE)

  set(libraries "${root}/lib/libtorch_cpu.so" "${root}/lib/libc10.so")
  if(EXISTS "${root}/lib/libc10_cuda.so")
    list(APPEND libraries "${root}/lib/libc10_cuda.so")
    set(FRACOPT_TORCH_HAS_CUDA ON PARENT_SCOPE)
  else()
    set(FRACOPT_TORCH_HAS_CUDA OFF PARENT_SCOPE)
  endif()

  if(TARGET fracopt::torch)
    return()
  endif()
  add_library(fracopt::torch INTERFACE IMPORTED GLOBAL)
  if(TARGET torch)
    target_link_libraries(fracopt::torch INTERFACE torch ${libraries})
  else()
    target_include_directories(fracopt::torch INTERFACE
      "${root}/include" "${root}/include/torch/csrc/api/include")
    # No symbol is taken from libtorch.so, but loading it is what registers the CUDA operators.
    target_link_libraries(fracopt::torch INTERFACE
      "-Wl,--push-state,--no-as-needed,\"${root}/lib/libtorch.so\",--pop-state" ${libraries})
  endif()
endfunction()

_fracopt_define_torch()
