add_executable(app_tests
  baselines_test.cpp
  flags_test.cpp
  networks_test.cpp
  sparse_learner_test.cpp
  sweep_test.cpp)
target_link_libraries(app_tests PRIVATE fracopt_linear fracopt_mnist GTest::gtest_main)
target_compile_options(app_tests PRIVATE -O0)
# One process, since loading LibTorch takes longer than the tests.
add_test(NAME apps COMMAND app_tests --gtest_brief=1 --gtest_filter=-*OnGpu)
add_test(NAME apps.gpu COMMAND app_tests --gtest_filter=*OnGpu)
set_tests_properties(apps.gpu PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
