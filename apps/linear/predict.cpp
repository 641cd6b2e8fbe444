#include "linear/predict.h"

#include <c10/util/Exception.h>

#include <iostream>

#include "cli/numbers.h"
#include "linear/model_file.h"

namespace fracopt::app {
namespace {

/// A class such as 100000 must not come out as 1e+05.
std::string show(double prediction) {
  const bool whole = prediction == std::floor(prediction) && std::abs(prediction) < 0x1p53;
  return whole ? std::to_string(static_cast<int64_t>(prediction)) : format_number(prediction);
}

}  // namespace

void print_predictions(const std::filesystem::path& model_path,
                       const std::filesystem::path& rows_path) {
  const auto [model, numbers] = load_model(model_path);
  const SparseRows rows = numbers.align(read_libsvm(rows_path, Labels::kNanWhereMissing));
  for (const double prediction : model.predict(rows)) std::cout << show(prediction) << '\n';
  TORCH_CHECK(std::cout.flush().good(), "cannot write the predictions");

  if (std::ranges::any_of(rows.labels, [](double label) { return std::isnan(label); })) return;
  if (const auto label = unknown_label(model.task, rows)) {
    std::cerr << "Not scored: the model has no class " << show(*label) << ".\n";
    return;
  }
  const Scores scores = model.score(rows);
  std::cerr << headline_name(model.task) << ' '
            << format_number(headline_value(model.task, scores), 6) << "\nloss "
            << format_number(scores.loss, 6) << '\n';
}

std::optional<double> unknown_label(const Task& task, const SparseRows& rows) {
  for (const double label : rows.labels) {
    if (task.classifies() && !std::ranges::binary_search(task.classes, label)) return label;
  }
  return std::nullopt;
}

std::string headline_name(const Task& task) { return task.classifies() ? "accuracy" : "rmse"; }

double headline_value(const Task& task, const Scores& scores) {
  return task.classifies() ? scores.accuracy : std::sqrt(2 * scores.loss);
}

}  // namespace fracopt::app
