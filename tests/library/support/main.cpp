#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace {

constexpr int kSkipped = 77;

/// LibTorch trusts ATEN_CPU_CAPABILITY, and would crash on a processor that lacks the set.
bool processor_can_run_the_request() {
#ifdef __x86_64__
  const char* request = std::getenv("ATEN_CPU_CAPABILITY");
  const std::string_view name = request == nullptr ? "" : request;
  if (name == "avx512") return __builtin_cpu_supports("avx512bw");
  if (name == "avx2") return __builtin_cpu_supports("avx2");
#endif
  return true;
}

}  // namespace

// LibTorch leaks its zip reader when it is given a cut file.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:mz_zip_reader_init";
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (!processor_can_run_the_request()) {
    std::cout << "Skipped: this processor lacks the instruction set\n";
    return kSkipped;
  }
  const int status = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  if (status != 0 || GTEST_FLAG_GET(list_tests)) return status;
  if (tests.test_to_run_count() == 0) return EXIT_FAILURE;
  return tests.successful_test_count() == 0 ? kSkipped : EXIT_SUCCESS;
}
