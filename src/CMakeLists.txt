add_library(fracopt INTERFACE)
add_library(fracopt::fracopt ALIAS fracopt)
target_include_directories(fracopt INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(fracopt INTERFACE fracopt::torch)
