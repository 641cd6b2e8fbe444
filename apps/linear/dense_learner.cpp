#include <ATen/ops/zeros.h>

#include "linear/learner.h"

namespace fracopt::app {
namespace {

class DenseLearner final : public Learner {
 public:
  DenseLearner(const Lesson& lesson, const OptimizerSettings& settings, int64_t batch_size)
      : data_(lesson.data),
        output_(lesson.output),
        batch_size_(batch_size),
        samples_left_(lesson.samples),
        weights_(at::zeros({static_cast<int64_t>(data_.width())}, at::kDouble)),
        optimizer_({&lesson.run, 1}, {{weights_}}, settings, steps_for(samples_left_, batch_size),
                   lesson.averaging) {
    weights_.mutable_grad() = weights_.clone();
  }

  void learn(std::span<const uint32_t> rows) override {
    for (const uint32_t row : rows) {
      add_gradient(row);
      --samples_left_;
      if (++gathered_ == batch_size_ || samples_left_ == 0) step();
    }
  }

  [[nodiscard]] std::vector<double> weights() const override {
    std::vector<double> result(data_.width());
    optimizer_.with_result(
        [&] { std::copy_n(weights_.const_data_ptr<double>(), result.size(), result.data()); });
    return result;
  }

 private:
  double* gradient() { return weights_.mutable_grad().mutable_data_ptr<double>(); }

  /// A last batch that is short makes a step that is short in proportion.
  void add_gradient(size_t row) {
    const SparseRows& rows = data_.rows();
    const double value = dot(rows, row, weights_.const_data_ptr<double>());
    const double factor = data_.slope(row, output_, value) / static_cast<double>(batch_size_);
    double* sum = gradient();
    for (size_t i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
      sum[rows.columns[i]] += factor * rows.values[i];
    }
  }

  void step() {
    optimizer_.step();
    std::fill_n(gradient(), data_.width(), 0.0);
    gathered_ = 0;
  }

  const TrainingSet& data_;
  size_t output_;
  int64_t batch_size_;
  int64_t samples_left_;
  int64_t gathered_ = 0;
  at::Tensor weights_;
  /// Reading the result swaps it in and out again.
  mutable BatchOptimizer optimizer_;
};

}  // namespace

std::unique_ptr<Learner> dense_learner(const Lesson& lesson, const OptimizerSettings& settings,
                                       int64_t batch_size) {
  return std::make_unique<DenseLearner>(lesson, settings, batch_size);
}

}  // namespace fracopt::app
