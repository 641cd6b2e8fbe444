#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sweep/experiment.h"
#include "sweep/files.h"

namespace fracopt::app {

/// Everything that `config.json` says about a sweep.
struct Config {
  const Command& command;
  Arguments arguments;
  const Context& context;
  const Description& description;
  int64_t processes = 1;
  /// The options of `--set`.
  std::vector<std::string> axes = {};
};

/// A batch's place in the sweep, and its runs.
struct PlannedBatch {
  int64_t number = 0;
  std::vector<Run> runs;
};

struct FinishedBatch {
  std::vector<Outcome> outcomes;
  double seconds = 0;
};

/// If the folder's sweep began under a default that has since changed, gives the flag that value.
void keep_former_defaults(const std::filesystem::path& folder, Flags& flags);

/// A sweep's folder: its settings and its finished batches. Any number of processes may share it.
class ResultsFolder {
 public:
  /// Makes the folder, or opens it and refuses it if it has results of other settings. An empty
  /// path stands for a folder under results/ that is named after the settings.
  ResultsFolder(std::filesystem::path path, const Config& config);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// How many processes began the sweep. Its batches stay cut for them, whoever carries it on.
  [[nodiscard]] int64_t processes() const { return processes_; }

  /// Keeps other processes from training the batch at the same time.
  [[nodiscard]] FileLock try_claim(const PlannedBatch& batch) const;

  void store(const PlannedBatch& batch, const FinishedBatch& finished) const;
  /// Nothing if the batch is unfinished or its file is damaged.
  [[nodiscard]] std::optional<FinishedBatch> find(const PlannedBatch& batch) const;
  [[nodiscard]] FinishedBatch load(const PlannedBatch& batch) const;

 private:
  [[nodiscard]] std::filesystem::path file_of(const PlannedBatch& batch) const;

  std::filesystem::path path_;
  int64_t processes_;
  std::optional<FileLock> in_use_;
};

}  // namespace fracopt::app
