#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "ar/cells.h"

namespace fracopt::app {

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

/// A file's values in the sequence that one reading of its dates gives them.
struct Timeline {
  struct Point {
    double time, value;
    size_t row;
  };

  std::vector<Point> points, missing;
  /// Rows with a value but no date, such as totals.
  std::vector<size_t> undated;
  bool in_file_order = true;
  /// Whether all but a few rows follow on from the row above, as if the dates wrapped round.
  bool wraps = false;
  /// The first point that is not the usual step after the one before, or 0.
  size_t gap = 0;

  void sort(bool calendar) {
    in_file_order = std::ranges::is_sorted(points, {}, &Point::time) ||
                    std::ranges::is_sorted(points, std::greater(), &Point::time);
    std::ranges::stable_sort(points, {}, &Point::time);
    // Weeks start on Monday, and 1970 on a Thursday.
    const auto week = [](double time) { return std::floor((time + 3 * kDay) / kWeek); };
    const auto is_weekday = [&](double time) { return week(time) == week(time + 2 * kDay); };
    const double weekend =
        calendar && std::ranges::all_of(points, is_weekday, &Point::time) ? 2 * kDay : 0;
    std::vector<double> steps;
    for (size_t i = 1; i < points.size(); ++i) {
      const double from = points[i - 1].time, to = points[i].time;
      steps.push_back(to - from - weekend * (week(to) - week(from)));
    }
    // Months differ in length, so a step may be off by a quarter.
    const auto odd = std::ranges::find_if(
        steps, [usual = median(steps)](double step) { return std::abs(step - usual) > usual / 4; });
    size_t in_step = 0;
    for (size_t i = 1; i < points.size(); ++i)
      in_step += points[i].row == points[i - 1].row + 1 ? 1 : 0;
    wraps = !in_file_order && 3 * in_step > 2 * points.size();
    gap = odd == steps.end() ? 0 : odd - steps.begin() + 1;
  }
};

}  // namespace fracopt::app
