find_package(cxxopts REQUIRED)
find_package(indicators REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(BOOST_TOKENIZER_INCLUDE_DIR boost/tokenizer.hpp REQUIRED)

# A library of all files in the given folders.
function(add_app_library name)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(fracopt_${name} STATIC ${sources})
  target_link_libraries(fracopt_${name} PRIVATE nlohmann_json::nlohmann_json)
  if(NOT FRACOPT_SANITIZE)
    target_compile_options(fracopt_${name} PRIVATE "$<$<CONFIG:Release>:-O2;-ftree-vectorize>")
  endif()
  fracopt_use_openmp(fracopt_${name})
endfunction()

# The command line and the sweep runner, which every experiment links.
add_app_library(sweep cli sweep)
target_include_directories(fracopt_sweep PUBLIC . "${PROJECT_SOURCE_DIR}/src")
target_compile_definitions(fracopt_sweep PUBLIC FRACOPT_VERSION="${PROJECT_VERSION}")
target_link_libraries(fracopt_sweep
  PUBLIC fracopt::fracopt
  PRIVATE cxxopts::cxxopts indicators::indicators Threads::Threads ZLIB::ZLIB)

add_executable(fracopt_app main.cpp)
set_target_properties(fracopt_app PROPERTIES OUTPUT_NAME fracopt)
foreach(app ar bench linear mnist)
  add_app_library(${app} ${app})
  target_link_libraries(fracopt_${app} PUBLIC fracopt_sweep)
  target_link_libraries(fracopt_app PRIVATE fracopt_${app})
endforeach()
target_sources(fracopt_sweep PRIVATE data/gzip_reader.cpp)
target_sources(fracopt_linear PRIVATE data/libsvm.cpp)
target_sources(fracopt_mnist PRIVATE data/idx.cpp data/image_folder.cpp)
# More would only cost time to compile: the runner has no inner loop.
target_compile_options(fracopt_sweep PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(fracopt_ar SYSTEM PRIVATE "${BOOST_TOKENIZER_INCLUDE_DIR}")

# Each file in examples/ becomes a command of its own: spirals.cpp gives bin/spirals.
file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  add_executable(${name} "${example}")
  target_link_libraries(${name} PRIVATE fracopt_sweep)
endforeach()
