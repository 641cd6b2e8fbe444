find_package(cxxopts REQUIRED)
find_package(indicators REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# The command line and the sweep runner, which every experiment links.
add_library(fracopt_sweep STATIC
  cli/errors.cpp
  cli/flags.cpp
  cli/memory.cpp
  cli/numbers.cpp
  data/gzip_reader.cpp
  sweep/averaging.cpp
  sweep/baselines.cpp
  sweep/checksum.cpp
  sweep/files.cpp
  sweep/folder.cpp
  sweep/grid.cpp
  sweep/launcher.cpp
  sweep/optimizers.cpp
  sweep/order_schedule.cpp
  sweep/progress.cpp
  sweep/rate_search.cpp
  sweep/runner.cpp
  sweep/summary.cpp
  sweep/tables.cpp
  sweep/workers.cpp)
target_include_directories(fracopt_sweep PUBLIC .)
target_compile_definitions(fracopt_sweep PUBLIC FRACOPT_VERSION="${PROJECT_VERSION}")
target_link_libraries(fracopt_sweep
  PUBLIC fracopt::fracopt
  PRIVATE cxxopts::cxxopts indicators::indicators nlohmann_json::nlohmann_json Threads::Threads
          ZLIB::ZLIB)

add_library(fracopt_mnist STATIC
  data/idx.cpp
  data/image_folder.cpp
  mnist/checkpoint.cpp
  mnist/dataset.cpp
  mnist/default_rates.cpp
  mnist/mnist.cpp
  mnist/networks.cpp
  mnist/product.cpp
  mnist/training.cpp)
target_link_libraries(fracopt_mnist PUBLIC fracopt_sweep)
fracopt_use_openmp(fracopt_mnist)

add_library(fracopt_ar STATIC
  ar/ar.cpp
  ar/cells.cpp
  ar/csv_file.cpp
  ar/estimates.cpp
  ar/identify.cpp
  ar/regression.cpp
  ar/samples.cpp
  ar/series_file.cpp)
find_path(BOOST_TOKENIZER_INCLUDE_DIR boost/tokenizer.hpp REQUIRED)
target_include_directories(fracopt_ar SYSTEM PRIVATE "${BOOST_TOKENIZER_INCLUDE_DIR}")
target_link_libraries(fracopt_ar PUBLIC fracopt_sweep)

add_library(fracopt_bench STATIC
  bench/aten_forms.cpp
  bench/bench.cpp
  bench/byte_mover.cpp
  bench/libtorch_forms.cpp
  bench/report.cpp
  bench/timing.cpp
  bench/workload.cpp)
target_link_libraries(fracopt_bench PUBLIC fracopt_sweep PRIVATE nlohmann_json::nlohmann_json)
fracopt_use_openmp(fracopt_bench)

add_library(fracopt_linear STATIC
  data/libsvm.cpp
  linear/dense_learner.cpp
  linear/fit.cpp
  linear/linear.cpp
  linear/model.cpp
  linear/model_file.cpp
  linear/predict.cpp
  linear/scaling.cpp
  linear/sparse_learner.cpp
  linear/training_set.cpp)
target_link_libraries(fracopt_linear PUBLIC fracopt_sweep PRIVATE nlohmann_json::nlohmann_json)

add_executable(fracopt_app main.cpp)
set_target_properties(fracopt_app PROPERTIES OUTPUT_NAME fracopt)
target_link_libraries(fracopt_app PRIVATE fracopt_ar fracopt_bench fracopt_linear fracopt_mnist)

# Each file in examples/ becomes a command of its own: spirals.cpp gives bin/spirals.
file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  add_executable(${name} "${example}")
  target_link_libraries(${name} PRIVATE fracopt_sweep)
endforeach()
