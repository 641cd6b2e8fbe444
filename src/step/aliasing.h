#pragma once

#include <cstddef>
#include <vector>

#include "state/state.h"

namespace fracopt::detail {

/// Finds parameters that share memory. It searches again only when some parameter has moved.
class Aliasing {
 public:
  /// Refuses a tensor in two groups, and parameters that overlap themselves or each other.
  void check(const Groups& groups);

  /// Whether the parameter with this number, counted through all groups, was listed before.
  [[nodiscard]] bool is_repeat(size_t number) const { return repeats_[number]; }

  struct Footprint {
    const c10::TensorImpl* tensor;
    Position position;
    const char* begin;
    size_t bytes;
    /// 0 for a dense tensor.
    size_t strides_hash;

    bool operator==(const Footprint&) const = default;
  };

 private:
  std::vector<Footprint> present_;
  std::vector<Footprint> checked_;
  std::vector<bool> repeats_;
};

}  // namespace fracopt::detail
