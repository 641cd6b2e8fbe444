#include "schedule/schedule.h"

#include <cmath>
#include <numbers>

namespace fracopt::detail {

double half_cosine(double progress) { return (1 - std::cos(std::numbers::pi * progress)) / 2; }

void note_starting_values(const std::vector<double>& values, std::vector<double>& starting_values) {
  TORCH_CHECK(values.size() >= starting_values.size(),
              "a parameter group was removed; make a new scheduler");
  starting_values.insert(starting_values.end(), values.begin() + std::ssize(starting_values),
                         values.end());
}

void ScheduleRecord::write(torch::serialize::OutputArchive& archive,
                           const std::string& role) const {
  Record record{{{"scheduler", name}}, settings, {}};
  record.numbers["steps"] = static_cast<double>(steps);
  record.numbers["groups"] = static_cast<double>(values.size());
  for (size_t group = 0; group < values.size(); ++group) {
    record.numbers[c10::str("group", group, "/start")] =
        group < starting_values.size() ? starting_values[group] : values[group];
    record.numbers[c10::str("group", group, "/value")] = values[group];
  }
  write_record(archive, role, record);
}

ScheduleRecord ScheduleRecord::read_match(torch::serialize::InputArchive& archive,
                                          const std::string& role) const {
  const Record record = read_record(archive, role);
  record.check_matches("scheduler", name, values.size());
  for (const auto& [key, value] : settings) {
    TORCH_CHECK(record.number(key) == value, key, " is ", value, ", but ", record.number(key),
                " in the checkpoint");
  }
  ScheduleRecord saved{name, settings, record.count("steps"), {}, {}};
  for (size_t group = 0; group < values.size(); ++group) {
    saved.starting_values.push_back(record.number(c10::str("group", group, "/start")));
    saved.values.push_back(record.number(c10::str("group", group, "/value")));
  }
  return saved;
}

}  // namespace fracopt::detail
