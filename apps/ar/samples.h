#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

namespace fracopt::app {

/// A stream of samples for each of several seeds. A stream depends on its own seed only.
class Samples {
 public:
  virtual ~Samples() = default;

  /// A row-major matrix with a column for each seed: the target's row, then one for each lag.
  /// It lasts until the next call.
  virtual const double* next() = 0;
};

/// `y(k) = a₁·y(k−1) + … + a_p·y(k−p) + ξ(k)` with Gaussian `ξ`, starting from zeros.
struct ArProcess {
  std::vector<double> coefficients;
  double noise_variance = 0;
  /// The values that are thrown away before the first sample.
  int64_t burn_in = 0;

  /// Whether one shock grows a trillionfold within the burn-in and `steps`.
  [[nodiscard]] bool explodes_within(int64_t steps) const;
};

/// A fresh series for each seed, in its own sequence.
std::unique_ptr<Samples> generated_samples(const ArProcess& process,
                                           const std::vector<int64_t>& seeds);

/// Passes over the rows of a float64 matrix, each in a new shuffle.
std::unique_ptr<Samples> shuffled_samples(const at::Tensor& rows,
                                          const std::vector<int64_t>& seeds);

}  // namespace fracopt::app
