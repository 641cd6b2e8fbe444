#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace fracopt::app {

/// Counted after unpacking. It keeps the number of rows within 32 bits.
inline constexpr uint64_t kMaxLibsvmBytes = 8'000'000'000;
inline constexpr size_t kMaxLibsvmLineBytes = 256'000'000;
inline constexpr uint32_t kMaxLibsvmIndex = 2'147'483'647;
/// Sums of squares of such numbers cannot overflow.
inline constexpr double kMaxLibsvmNumber = 1e100;

/// Labelled rows that hold only their non-zero values.
struct SparseRows {
  std::vector<double> labels;
  /// Row i has the entries from `starts[i]` up to `starts[i + 1]`.
  std::vector<size_t> starts = {0};
  std::vector<uint32_t> columns;
  std::vector<double> values;

  [[nodiscard]] size_t size() const { return labels.size(); }

  void add_entry(uint32_t column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }

  void end_row(double label) {
    labels.push_back(label);
    starts.push_back(values.size());
  }
};

enum class Labels { kRequired, kNanWhereMissing };

/// Reads a LIBSVM file, gzipped or not. An index is its column, whether the file counts from 0 or
/// from 1, so any two files line up. Errors name the file and the line.
SparseRows read_libsvm(const std::filesystem::path& path, Labels labels = Labels::kRequired);

}  // namespace fracopt::app
