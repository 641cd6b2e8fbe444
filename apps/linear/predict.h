#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "linear/model.h"

namespace fracopt::app {

/// Prints a saved model's prediction for each row, and on standard error its scores if the rows
/// have labels that it knows.
void print_predictions(const std::filesystem::path& model_path,
                       const std::filesystem::path& rows_path);

/// The first label that is none of the task's classes.
std::optional<double> unknown_label(const Task& task, const SparseRows& rows);

/// `accuracy` for a classifier and `rmse` for a regression: its name, and its value.
std::string headline_name(const Task& task);
double headline_value(const Task& task, const Scores& scores);

}  // namespace fracopt::app
