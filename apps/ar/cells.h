#pragma once

#include <cmath>
#include <span>
#include <string>

namespace fracopt::app {

/// Whether the first letter or digit is a digit, as in "12", "2020-01" and "?0.2".
bool has_figure(const std::string& cell);
/// NaN unless the cell is a finite number, perhaps with a currency or per cent sign. Its decimal
/// mark is '.' or ',', and the other may group thousands.
double number_in(std::string cell, char decimal_mark);
double any_number(const std::string& cell);
inline bool is_number(const std::string& cell) { return !std::isnan(any_number(cell)); }
/// The currency or per cent sign of a number, if it has one.
std::string unit_in(const std::string& cell);

inline constexpr double kDay = 86400;
inline constexpr double kWeek = 7 * kDay;

/// For `strptime`, with "-" for any separator.
std::span<const char* const> date_formats();
/// Seconds since 1970, or NaN. A time of day may follow the date, and with `loosely` any text.
double seconds_in(std::string cell, const std::string& format, bool loosely = false);

}  // namespace fracopt::app
