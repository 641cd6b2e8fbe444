# Sets `result` to a sentence if the CUDA runtime `cudart` lacks a function that the LibTorch in
# `torch_root` calls, and otherwise to nothing. A program gets one runtime for each major version:
# the one that we link, even if LibTorch came with a newer one.
function(fracopt_runtime_obstacle result cudart torch_root)
  set(${result} "" PARENT_SCOPE)
  file(GLOB libraries "${torch_root}/lib/libc10_cuda.so" "${torch_root}/lib/libtorch_cuda.so")
  execute_process(COMMAND "${CMAKE_NM}" --dynamic --undefined-only ${libraries} OUTPUT_VARIABLE called)
  execute_process(COMMAND "${CMAKE_NM}" --dynamic --defined-only "${cudart}" OUTPUT_VARIABLE defined)
  string(REGEX MATCHALL " U cuda[A-Z][A-Za-z0-9_]*" called "${called}")
  list(TRANSFORM called REPLACE "^ U " "")
  foreach(name IN LISTS called)
    if(NOT defined MATCHES " ${name}[@\n]")
      set(${result} "this LibTorch calls ${name}, which ${cudart} lacks. Use a CUDA Toolkit at least \
as new as LibTorch's" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()
