#pragma once

#include <fracopt/archive.h>
#include <fracopt/options.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace fracopt {

/// Which iterates an average favours.
class AverageOptions : public Options {
 public:
  static AverageOptions uniform() { return polynomial(0); }
  /// Iterate t counts in proportion to about `t^eta`.
  static AverageOptions polynomial(double eta);
  /// The mean of the last `fraction` of `total_steps` iterates. Until they begin, the latest one.
  static AverageOptions suffix(double fraction, int64_t total_steps);

  /// Iterate t, from 1, updates the average as `a ← a + share(t) · (w − a)`.
  [[nodiscard]] double share(int64_t t) const {
    const double counted = static_cast<double>(t) - skipped_;
    return counted <= 1 ? 1 : (eta_ + 1) / (counted + eta_);
  }

  void visit(OptionVisitor& visitor) override {
    visitor.number("eta", eta_, kNonNegative);
    visitor.number("skipped", skipped_, kNonNegative);
  }

  std::unique_ptr<OptimizerOptions> clone() const override {
    return std::make_unique<AverageOptions>(*this);
  }

 private:
  AverageOptions(double eta, double skipped) : eta_(eta), skipped_(skipped) {}

  double eta_;
  double skipped_;
};

/// An average of the weights that training passes through, beside any optimizer. `torch::save` and
/// `torch::load` resume it.
class IterateAverage {
 public:
  IterateAverage(std::vector<at::Tensor> params, const AverageOptions& options);
  IterateAverage(IterateAverage&&) noexcept;
  IterateAverage& operator=(IterateAverage&&) noexcept;
  ~IterateAverage();

  /// Adds the present weights, in one fused pass. Call it once for each step of the optimizer.
  void update();

  /// A copy of a parameter's average, in float32 for 16-bit weights. Before the first update, the
  /// weights themselves.
  [[nodiscard]] at::Tensor average_of(const at::Tensor& param) const;

  /// Puts the averages in the parameters, for evaluation. Do not train until `swap_out()`.
  void swap_in();
  /// Puts back the weights that `swap_in()` found, bit for bit.
  void swap_out();

  void save(torch::serialize::OutputArchive& archive) const;
  void load(torch::serialize::InputArchive& archive);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fracopt
