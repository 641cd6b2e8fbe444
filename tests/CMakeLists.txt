find_package(GTest REQUIRED)

add_subdirectory(library)
if(FRACOPT_BUILD_APPS)
  add_subdirectory(apps)

  find_program(FRACOPT_PYTEST pytest REQUIRED)
  foreach(folder apps scripts)
    add_test(NAME pytest.${folder} COMMAND "${FRACOPT_PYTEST}" -q tests/${folder}
             WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
    set_tests_properties(pytest.${folder} PROPERTIES ENVIRONMENT
      "FRACOPT_BIN=$<TARGET_FILE:fracopt_app>;FRACOPT_BUILD_DIR=${PROJECT_BINARY_DIR}")
  endforeach()
endif()

if(TARGET fracopt_python)
  add_test(NAME pytest.python COMMAND "${Python_EXECUTABLE}" -m pytest -q tests/python
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(pytest.python PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
else()
  add_test(NAME pytest.python COMMAND "${CMAKE_COMMAND}" -E echo
    "SKIPPED the Python package is not built: it needs a Python whose torch is this LibTorch, and no sanitizer")
  set_tests_properties(pytest.python PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
endif()
