# Installs the library as a relocatable CMake package, and lets CPack put that in an archive.

include(CMakePackageConfigHelpers)

# Not GNUInstallDirs' lib64, which CMake does not search on every distribution.
set(package_dir lib/cmake/fracopt)
install(TARGETS fracopt EXPORT fracoptTargets ARCHIVE DESTINATION lib)
install(DIRECTORY include/fracopt DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/fracopt)
install(EXPORT fracoptTargets NAMESPACE fracopt:: DESTINATION ${package_dir})

string(REGEX MATCH "^[0-9]+\\.[0-9]+" FRACOPT_TORCH_RELEASE "${FRACOPT_TORCH_VERSION}")
configure_file(cmake/fracoptConfig.cmake.in fracoptConfig.cmake @ONLY)
write_basic_package_version_file(fracoptConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/fracoptConfig.cmake"
  "${PROJECT_BINARY_DIR}/fracoptConfigVersion.cmake"
  cmake/FracoptRuntime.cmake
  cmake/FracoptTorch.cmake
  DESTINATION ${package_dir})

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_FILE_NAME
    "fracopt-${PROJECT_VERSION}-libtorch${FRACOPT_TORCH_RELEASE}-${CMAKE_SYSTEM_PROCESSOR}")
include(CPack)
