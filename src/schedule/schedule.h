#pragma once

// What the schedulers of rates and of orders share.

#include <vector>

#include "state/record.h"

namespace fracopt::detail {

/// Rises from 0 to 1 as `progress` does, slowly at both ends.
double half_cosine(double progress);

/// Extends `starting_values` to the groups that are new to a scheduler, which still have theirs.
void note_starting_values(const std::vector<double>& values, std::vector<double>& starting_values);

/// What a scheduler keeps in a checkpoint.
struct ScheduleRecord {
  std::string name;
  std::map<std::string, double> settings;
  int64_t steps = 0;
  /// One for each group. A group that is new to the scheduler has no starting value yet.
  std::vector<double> starting_values;
  std::vector<double> values;

  void write(torch::serialize::OutputArchive& archive, const std::string& role) const;

  /// The archive's record, refused unless its name, settings and groups match this one's.
  [[nodiscard]] ScheduleRecord read_match(torch::serialize::InputArchive& archive,
                                          const std::string& role) const;
};

}  // namespace fracopt::detail
