#include <c10/util/Exception.h>

#include <algorithm>
#include <cmath>

#include "cli/numbers.h"
#include "harness.h"

using namespace fracopt::app;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(data, data + size);
  std::vector<double> values;
  try {
    values = parse_numbers(text);
  } catch (const c10::Error&) {
    return 0;
  }
  require(!values.empty() && std::ssize(values) <= kMaxListLength);
  require(std::ranges::all_of(values, [](double value) { return std::isfinite(value); }));
  // The flags pass every list through its text once more.
  if (values.size() < 100) require(parse_numbers(format_numbers(values)) == values);
  return 0;
}
