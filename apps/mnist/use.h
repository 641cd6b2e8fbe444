#pragma once

#include "mnist/checkpoint.h"

namespace fracopt::app {

/// Prints a CSV row for each picture. A folder stands for the PNG and JPEG files in it.
void print_classes(const SavedModel& model, const std::vector<std::string>& paths);

/// Writes a state dict for a `torch.nn.Sequential` that takes pixels from 0 to 1, and prints that.
void export_weights(const SavedModel& model, const std::filesystem::path& path);

}  // namespace fracopt::app
