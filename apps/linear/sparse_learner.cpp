#include <fracopt/convex.h>

#include "linear/lazy_weights.h"
#include "linear/learner.h"

namespace fracopt::app {
namespace {

// From `w₁ = 0`, each method's step is `w ← shrink · w − size · g`.

double shrink(const SGDEOptions& /*options*/, double /*size*/, double /*last_size*/) { return 1; }
double shrink(const ASGOptions& /*options*/, double size, double last_size) {
  return size / last_size;
}
double shrink(const SGDEROptions& options, double size, double /*last_size*/) {
  return 1 - size * options.regularization();
}

template <class Options>
class SparseLearner final : public Learner {
 public:
  SparseLearner(const Lesson& lesson, Options options, double radius = 0)
      : data_(lesson.data),
        output_(lesson.output),
        total_steps_(lesson.samples),
        options_(std::move(options)),
        radius_(radius),
        average_(lesson.averaging.options(lesson.samples)),
        weights_(data_.width()) {}

  void learn(std::span<const uint32_t> rows) override {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i + 3 * kLead < rows.size()) prefetch(&rows[i]);
      step(rows[i]);
    }
  }

  [[nodiscard]] std::vector<double> weights() const override { return weights_.result(); }

 private:
  static constexpr size_t kLead = 3;
  static constexpr size_t kCacheLineBytes = 64;
  static constexpr size_t kCachedWidth = 1 << 14;

  /// Shuffled rows miss the cache three times over: for the row's place, for its entries, and for
  /// their weights. Inlined by force, since GCC drops a call that only prefetches.
  [[gnu::always_inline]] void prefetch(const uint32_t* upcoming) const {
    const SparseRows& rows = data_.rows();
    const uint32_t far = upcoming[3 * kLead];
    __builtin_prefetch(&rows.starts[far]);
    __builtin_prefetch(&rows.labels[far]);
    __builtin_prefetch(&data_.squared_norm(far));

    const uint32_t middle = upcoming[2 * kLead];
    const size_t end = rows.starts[middle + 1];
    constexpr size_t kStride = kCacheLineBytes / sizeof(double);
    for (size_t i = rows.starts[middle]; i < end + kStride; i += kStride) {
      __builtin_prefetch(rows.columns.data() + std::min(i, end));
      __builtin_prefetch(rows.values.data() + std::min(i, end));
    }

    if (data_.width() <= kCachedWidth) return;
    const uint32_t near = upcoming[kLead];
    for (size_t i = rows.starts[near]; i < rows.starts[near + 1]; ++i) {
      weights_.prefetch(rows.columns[i]);
    }
  }

  void step(size_t row) {
    ++steps_;
    if (average_) {
      // An iterate that the next one replaces whole never reaches the average.
      const double share = average_->share(steps_);
      const bool kept = share < 1 || steps_ == total_steps_ || average_->share(steps_ + 1) < 1;
      if (kept) weights_.add_to_average(share);
    }

    const double value = weights_.dot(data_.rows(), row);
    const double size = options_.step_size(steps_);
    const double factor = -size * data_.slope(row, output_, value);
    if (steps_ > 1) weights_.multiply(shrink(options_, size, last_size_));
    last_size_ = size;
    if (factor == 0) return;
    weights_.add(data_.rows(), row, factor);
    if (radius_ > 0) project(factor * (2 * value + factor * data_.squared_norm(row)));
  }

  void project(double growth) {
    squared_norm_ += growth;
    if (squared_norm_ <= radius_ * radius_) return;
    weights_.multiply(radius_ / std::sqrt(squared_norm_));
    squared_norm_ = radius_ * radius_;
  }

  const TrainingSet& data_;
  size_t output_;
  int64_t total_steps_;
  Options options_;
  double radius_;
  std::optional<AverageOptions> average_;
  LazyWeights weights_;
  int64_t steps_ = 0;
  double last_size_ = 0;
  double squared_norm_ = 0;
};

}  // namespace

std::vector<std::string> convex_methods() { return {"sgde", "sgde-decay", "sgder", "asg"}; }

std::unique_ptr<Learner> sparse_learner(const Lesson& lesson, int64_t assumed_steps) {
  const std::string& method = lesson.run.optimizer;
  const double distance = lesson.run.lr;
  const double gradient_norm = lesson.data.gradient_norm();
  if (method == "asg") {
    return std::make_unique<SparseLearner<ASGOptions>>(
        lesson, ASGOptions::from_bounds(distance, gradient_norm));
  }
  if (method == "sgder") {
    return std::make_unique<SparseLearner<SGDEROptions>>(
        lesson, SGDEROptions::from_bounds(distance, gradient_norm, assumed_steps));
  }
  const auto options = method == "sgde"
                           ? SGDEOptions::from_bounds(distance, gradient_norm, assumed_steps)
                           : SGDEOptions::from_bounds(distance, gradient_norm);
  return std::make_unique<SparseLearner<SGDEOptions>>(lesson, options, options.radius());
}

}  // namespace fracopt::app
