cmake_minimum_required(VERSION 3.22)
project(fracopt VERSION 0.1.0 DESCRIPTION "Fractional-order optimizers for LibTorch" LANGUAGES CXX)

include(cmake/FracoptTorch.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/FracoptDevelopment.cmake)
endif()

add_subdirectory(src)

if(PROJECT_IS_TOP_LEVEL)
  if(FRACOPT_BUILD_APPS)
    add_subdirectory(apps)
  endif()
  if(FRACOPT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
