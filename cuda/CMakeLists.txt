set(architectures 75-real 80-real 86-real 89-real 90-real)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 120-real)
endif()
# The driver compiles the PTX for any newer card that is not listed.
list(APPEND architectures 90-virtual)
set(FRACOPT_CUDA_ARCHITECTURES "${architectures}" CACHE STRING
    "Cards to build the kernel for, in the form of CMAKE_CUDA_ARCHITECTURES")

# LibTorch's own CMake files put their -gencode flags here.
string(REGEX REPLACE "-gencode[ =]+[^ ]+" "" CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS}")

add_library(fracopt_cuda OBJECT launch.cu backend.cpp)
fracopt_configure_part(fracopt_cuda)
set_target_properties(fracopt_cuda PROPERTIES
  CUDA_ARCHITECTURES "${FRACOPT_CUDA_ARCHITECTURES}"
  CUDA_RUNTIME_LIBRARY None
  CUDA_STANDARD 20
  UNITY_BUILD OFF)
# Without contraction, a result is the same in the packed and the single path, and on the CPU.
target_compile_options(fracopt_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--threads=0>")
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  target_compile_options(fracopt_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error>")
endif()
target_link_libraries(fracopt_cuda PRIVATE CUDA::cudart)

target_sources(fracopt PRIVATE $<TARGET_OBJECTS:fracopt_cuda>)
target_compile_definitions(fracopt PRIVATE FRACOPT_CUDA_KERNEL)
target_link_libraries(fracopt PRIVATE CUDA::cudart)
