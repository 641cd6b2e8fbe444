#include "data/libsvm.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "harness.h"

using namespace fracopt::app;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Labels labels = size % 2 == 0 ? Labels::kRequired : Labels::kNanWhereMissing;
  try {
    const SparseRows rows = read_libsvm(as_file(data, size), labels);
    require(rows.size() > 0 && rows.starts.size() == rows.size() + 1);
    require(rows.starts.back() == rows.values.size() && rows.columns.size() == rows.values.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      require(std::isfinite(rows.labels[row]) || labels == Labels::kNanWhereMissing);
      std::set<uint32_t> seen;
      for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
        require(rows.columns[i] <= kMaxLibsvmIndex && seen.insert(rows.columns[i]).second);
        require(rows.values[i] != 0 && std::abs(rows.values[i]) <= kMaxLibsvmNumber);
      }
    }
  } catch (const std::runtime_error& refusal) {
    const std::string_view message = refusal.what();
    require(message.size() < 200);
    require(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; }));
  }
  return 0;
}
