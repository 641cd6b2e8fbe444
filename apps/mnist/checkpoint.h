#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "mnist/training.h"

namespace fracopt::app {

/// The file that holds one run's model, optimizer and history.
class Checkpoint {
 public:
  Checkpoint(std::filesystem::path path, const Recipe& recipe, const Dataset& data, const Run& run,
             const Flags& flags);

  /// Replaces the file only once the new one is whole.
  void save(Training& training) const;
  /// Refuses the file of a run with other settings, or of one that is past the recipe's end.
  void load(Training& training) const;

 private:
  std::filesystem::path path_;
  const Recipe& recipe_;
  const Dataset& data_;
  /// What must match for the run to go on, under the names that messages use.
  std::map<std::string, std::string> settings_;
};

struct SavedModel {
  Networks network;
  Standardization standardization;
  int64_t steps;

  static SavedModel load(const std::filesystem::path& path, c10::Device device);
};

}  // namespace fracopt::app
