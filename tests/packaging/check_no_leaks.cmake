# Run at the end of the examples' project, through CMAKE_PROJECT_fracopt_examples_INCLUDE. It fails
# if fracopt has changed the project's settings, or has brought more than the library.

set(flags_before "${CMAKE_CXX_FLAGS}")

function(check_no_leaks)
  if(NOT CMAKE_CXX_FLAGS STREQUAL flags_before)
    message(SEND_ERROR "fracopt changed CMAKE_CXX_FLAGS to ${CMAKE_CXX_FLAGS}")
  endif()
  foreach(variable CMAKE_BUILD_TYPE CMAKE_CXX_STANDARD CMAKE_RUNTIME_OUTPUT_DIRECTORY BUILD_TESTING
                   CMAKE_POSITION_INDEPENDENT_CODE FRACOPT_BUILD_APPS FRACOPT_BUILD_TESTS
                   CPACK_GENERATOR GTest_DIR cxxopts_DIR)
    if(${variable})
      message(SEND_ERROR "fracopt set ${variable} to ${${variable}}")
    endif()
  endforeach()
  foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS COMPILE_FLAGS LINK_OPTIONS)
    foreach(place "DIRECTORY;PROPERTY;" "TARGET;fracopt::fracopt;PROPERTY;INTERFACE_")
      get_property(value ${place}${property})
      if(value)
        message(SEND_ERROR "fracopt passes on ${property}: ${value}")
      endif()
    endforeach()
  endforeach()
  foreach(target fracopt_app library_tests)
    if(TARGET ${target})
      message(SEND_ERROR "fracopt brought the target ${target}")
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL check_no_leaks)
