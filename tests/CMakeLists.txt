find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(library)
if(FRACOPT_BUILD_APPS)
  add_subdirectory(apps)
endif()
