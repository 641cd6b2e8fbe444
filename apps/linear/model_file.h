#pragma once

#include <filesystem>

#include "linear/model.h"

namespace fracopt::app {

struct ModelFile {
  LinearModel model;
  ColumnNumbers numbers;
};

/// Refuses a path at which saving would destroy anything but an earlier model, and makes its
/// folder.
void prepare_to_save(const std::filesystem::path& path);

void save_model(const std::filesystem::path& path, const LinearModel& model,
                const ColumnNumbers& numbers);

ModelFile load_model(const std::filesystem::path& path);

}  // namespace fracopt::app
