#include "ar/series_file.h"

#include <c10/util/Exception.h>
#include <c10/util/irange.h>

#include <boost/algorithm/string.hpp>
#include <numeric>
#include <regex>

#include "ar/csv_file.h"
#include "ar/timeline.h"

namespace fracopt::app {
namespace {

constexpr const char* kCommaHint =
    " (if its commas are inside numbers, give --separator semicolon)";

/// The columns that make up a date, each with a pattern in which "_" stands for its cell.
using DateParts = std::vector<std::pair<size_t, std::string>>;

std::string in_quotes(const std::string& cell) { return "'" + cell.substr(0, 80) + "'"; }
std::string cell(const Cells& row, size_t column) { return column < row.size() ? row[column] : ""; }
bool has_digit(const std::string& text) {
  return has_figure(text) || std::ranges::any_of(text, boost::is_digit());
}

bool is_month(const std::string& text) { return seconds_in(text + " 2000", "%b-%Y") > 0; }

auto matches(const char* pattern) {
  return [form = std::regex(pattern, std::regex::icase)](const std::string& text) {
    return text.size() < 100 && std::regex_match(text, form);
  };
}

/// A file's header, dates and series. Its columns are judged from a sample of its rows.
class SeriesTable {
 public:
  explicit SeriesTable(const SeriesSource& source)
      : source_(source), file_(source.path, source.separator) {
    find_body();
    if (!source.column.empty()) column_ = named_column();
    const auto numeric = find_dates();
    if (source.column.empty()) column_ = only_candidate(numeric);
  }

  [[nodiscard]] Series read() const {
    const char mark = source_.decimal_mark ? *source_.decimal_mark : find_mark();
    const auto merit = [](const Timeline& t) {
      return std::tuple(t.points.size(), t.gap == 0, t.in_file_order);
    };
    Timeline best;
    for (const auto& format : formats_) {
      if (Timeline next = timeline(format, mark); merit(next) > merit(best)) best = std::move(next);
    }
    const auto& points = best.points;
    TORCH_CHECK(!points.empty(), source_.path, " has no numbers in column ", label(column_));
    const auto twin = std::ranges::adjacent_find(points, {}, &Timeline::Point::time);
    TORCH_CHECK(twin == points.end(), at(twin[1].row), "its date repeats that of line ",
                file_.line(twin->row), "; keep one row for each, or give --dates none");
    // A fiscal year, a week's number and a year of two digits all wrap round.
    const bool may_wrap = date_parts_.size() > 1 || formats_[0].find('Y') == std::string::npos;
    const bool is_doubtful = (may_wrap && best.wraps) || ((may_wrap || formats_.size() > 1) &&
                                                          best.gap > 0 && !best.in_file_order);
    TORCH_CHECK(!is_doubtful || source_.dates != "auto", at(points[best.gap].row),
                "it is not clear how the dates run; give --dates sort, day-first or month-first, "
                "or --dates none to keep the rows as they stand");
    if (date_parts_.empty() && source_.dates != "none") check_labels();
    check_undated(best, mark);
    if (best.gap > 0 && !source_.allow_gaps) refuse_gap(best);

    Series series{
        {},
        c10::str("column ", label(column_), ", lines ", file_.line(points.front().row), " to ",
                 file_.line(points.back().row), date_parts_.empty() ? "" : " by date")};
    if (!best.undated.empty())
      series.origin += c10::str(", without ", best.undated.size(), " undated");
    for (const auto& point : points) series.values.push_back(point.value);
    if (formats_[0].empty()) check_ends(series.values, points.front().row, points.back().row);
    return series;
  }

 private:
  [[nodiscard]] std::string at(size_t row) const {
    return c10::str(source_.path, ", line ", file_.line(row), ": ");
  }

  [[nodiscard]] std::string label(size_t column) const {
    for (auto row = header_.rbegin(); row != header_.rend(); ++row) {
      if (const auto name = cell(*row, column); name.find_first_of("([#") > 0 && !name.empty())
        return in_quotes(name);
    }
    return std::to_string(column + 1);
  }

  /// The share of the sampled rows in which the column's cell passes the test.
  [[nodiscard]] double share(size_t column, const auto& test) const {
    const auto passes = [&](const Cells& row) { return test(cell(row, column)); };
    return 1.0 * std::ranges::count_if(sample_, passes) / sample_.size();
  }

  /// The share of the column's steps from row to row that are its usual one.
  [[nodiscard]] double evenness(size_t column, bool with_repeats) const {
    std::vector<double> steps;
    for (size_t i = 1; i < sample_.size(); ++i) {
      const double step =
          any_number(cell(sample_[i], column)) - any_number(cell(sample_[i - 1], column));
      if (std::isfinite(step) && (step != 0 || with_repeats)) steps.push_back(step);
    }
    const auto is_usual = [usual = median(steps)](double step) {
      return std::abs(step - usual) <= std::abs(usual) / 50;
    };
    const auto usual_steps = static_cast<double>(std::ranges::count_if(steps, is_usual));
    return steps.size() < 2 ? 0 : usual_steps / static_cast<double>(steps.size());
  }

  void take_sample() {
    sample_.clear();
    for (size_t row = first_; row < end_; ++row) {
      if (row / 50 % (file_.bytes() / 200'000 + 1) != 0) continue;  // neighbours, from all over
      if (Cells cells = file_.cells(row); std::ranges::any_of(cells, has_figure))
        sample_.push_back(cells);
    }
    TORCH_CHECK(!sample_.empty(), source_.path, " has no column of numbers");
    std::vector<double> widths(sample_.size());
    std::ranges::transform(sample_, widths.begin(), &Cells::size);
    width_ = static_cast<size_t>(median(widths));
  }

  /// Rows of data have a digit in the first column that mostly has one, and a number somewhere.
  void find_body() {
    take_sample();
    while (key_ + 1 < width_ && share(key_, has_digit) <= 0.5) ++key_;
    const auto is_data = [&](size_t row) {
      const Cells cells = file_.cells(row);
      const std::string lead = cell(cells, key_);
      if (has_figure(lead) && lead.find(' ') == std::string::npos) return true;
      return has_digit(lead) && std::ranges::any_of(cells, is_number);
    };
    while (first_ < end_ &&
           (source_.first_line > 0 ? file_.line(first_) < source_.first_line : !is_data(first_))) {
      header_.push_back(file_.cells(first_++));
      if (header_.size() > 20) header_.erase(header_.begin());
    }
    while (first_ < end_ &&
           (source_.last_line > 0 ? file_.line(end_ - 1) > source_.last_line : !is_data(end_ - 1)))
      --end_;
    take_sample();
  }

  [[nodiscard]] std::string date_in(const Cells& row) const {
    std::string date;
    for (const auto& [column, pattern] : date_parts_) {
      if (!cell(row, column).empty())
        date += (date.empty() ? "" : " ") + boost::replace_first_copy(pattern, "_", row[column]);
    }
    return date;
  }

  /// Keeps the formats that read the most dates of these parts, if that is over three quarters.
  bool try_dates(DateParts parts) {
    date_parts_ = std::move(parts);
    formats_.clear();
    auto most = std::ssize(sample_) * 3 / 4 + 1;
    for (const std::string format : date_formats()) {
      const bool day_first = format.starts_with("%d"), month_first = format.starts_with("%m-%d");
      if (source_.dates == "day-first" ? month_first : source_.dates == "month-first" && day_first)
        continue;
      const auto count = std::ranges::count_if(
          sample_, [&](const Cells& row) { return !std::isnan(seconds_in(date_in(row), format)); });
      if (count > most) formats_.clear(), most = count;
      if (count == most) formats_.push_back(format);
    }
    return !formats_.empty();
  }

  /// Returns the columns of numbers that are no part of a date.
  std::vector<size_t> find_dates() {
    DateParts whole, parts, clock, counter;
    std::vector<size_t> numeric;
    for (const size_t column : c10::irange(width_)) {
      const auto mostly = [&](const char* pattern) {
        return share(column, matches(pattern)) > 0.5;
      };
      const auto named = [&](const char* pattern) {
        return matches(pattern)(label(column)) && mostly("\\d+");
      };
      const bool counts = evenness(column, false) > 0.7;
      if (column == column_) continue;
      if (try_dates({{column, "_"}})) {
        // The date of an export is the same in every row.
        const auto is_first = [first = cell(sample_[0], column)](const std::string& text) {
          return text == first;
        };
        if (whole.empty() && share(column, is_first) < 0.9) whole = date_parts_;
      } else if (named("'hour'") || mostly(R"(\d\d?:\d\d.*)")) {
        clock = {{column, mostly("\\d+") ? "_:00" : "_"}};
      } else if (named("'(quarter|week)'")) {
        parts.emplace_back(column, named("'week'") ? "W_" : "Q_");
      } else if (named("'(year|month|day)'") || mostly(R"([QMW]\d\d?)") ||
                 share(column, is_month) > 0.5 ||
                 (mostly(R"((1[5-9]|2[01])\d\d)") && (counts || evenness(column, true) > 0.7))) {
        parts.emplace_back(column, "_");
      } else if (share(column, is_number) + share(column, matches(R"(\W*\d[\d.,]* ?[^\d.,]+)")) >
                 0.1) {
        numeric.push_back(column);  // with a unit too, so that no other is taken in its place
        // An index that counts down says nothing about time, but it still tells data from totals.
        if (counts && counter.empty())
          counter = {{column, any_number(cell(sample_[0], column)) >
                                      any_number(cell(sample_.back(), column))
                                  ? "-_"
                                  : "_"}};
      }
    }
    if (!whole.empty()) parts = whole;
    if (!parts.empty()) parts.insert(parts.end(), clock.begin(), clock.end());
    if (source_.dates != "none" && try_dates(parts)) return numeric;
    if (!parts.empty() && evenness(parts[0].first, false) > 0) counter = {{parts[0].first, "_"}};
    date_parts_ = source_.dates == "none" || width_ == 1 ? DateParts() : counter;
    if (!date_parts_.empty()) std::erase(numeric, counter[0].first);
    formats_ = {""};
    return numeric;
  }

  [[nodiscard]] std::string labels(const auto& columns) const {
    std::vector<std::string> names;
    for (const size_t column : columns) {
      if (names.size() <= 20) names.push_back(names.size() < 20 ? label(column) : "...");
    }
    return boost::join(names, ", ");
  }

  [[nodiscard]] size_t only_candidate(std::vector<size_t> numeric) const {
    std::erase_if(numeric, [&](size_t column) { return evenness(column, true) > 0.97; });
    TORCH_CHECK(!numeric.empty(), source_.path,
                " has numbers only in columns that are constant or count up evenly;",
                " to fit one, give --column: ", labels(c10::irange(width_)));
    const bool may_be_cut =
        file_.separator() == ',' && (header_.empty() || header_.back().size() < width_);
    TORCH_CHECK(numeric.size() == 1, source_.path,
                " has several columns that could be the series; choose one with --column: ",
                labels(numeric), may_be_cut ? kCommaHint : "");
    return numeric.front();
  }

  [[nodiscard]] size_t named_column() const {
    const std::string& name = source_.column;
    for (auto row = header_.rbegin(); row != header_.rend(); ++row) {
      const bool exact = std::ranges::count(*row, name) > 0;
      const auto is_it = [&](const std::string& text) {
        return exact ? text == name : boost::iequals(text, name);
      };
      if (std::ranges::none_of(*row, is_it)) continue;
      TORCH_CHECK(row->size() >= width_, source_.path,
                  ": its header is shorter than its rows; give --column a position");
      TORCH_CHECK(std::ranges::count_if(*row, is_it) == 1, source_.path,
                  " has several columns named ", in_quotes(name), "; give --column a position");
      return std::ranges::find_if(*row, is_it) - row->begin();
    }
    const size_t position = matches("\\d{1,9}")(name) ? std::stoul(name) : 0;
    TORCH_CHECK(position >= 1 && position <= width_, source_.path, " has no column ",
                in_quotes(name), "; it has ", labels(c10::irange(width_)));
    return position - 1;
  }

  /// The first cell that can be read in only one way decides.
  [[nodiscard]] char find_mark() const {
    std::optional<size_t> doubtful;
    bool all_doubtful = true;
    for (size_t row = first_; row < end_; ++row) {
      const std::string text = cell(file_.cells(row), column_);
      const double with_point = number_in(text, '.'), with_comma = number_in(text, ',');
      if (std::isnan(with_point) != std::isnan(with_comma))
        return std::isnan(with_point) ? ',' : '.';
      if (with_point == with_comma) all_doubtful = false;
      if (std::abs(with_point - with_comma) > 0 && !doubtful) doubtful = row;
    }
    const std::string text = doubtful ? file_.cells(*doubtful)[column_] : ".";
    const bool has_point = text.find('.') != std::string::npos;
    // Where every cell is like 1.234, the two readings differ in scale only, and so fit alike.
    TORCH_CHECK(!doubtful || all_doubtful || (has_point && file_.separator() == ','), at(*doubtful),
                in_quotes(text),
                " could have decimals or thousands; give --decimal point or --decimal comma");
    return has_point ? '.' : ',';
  }

  [[nodiscard]] Timeline timeline(const std::string& format, char mark) const {
    const bool dated = !date_parts_.empty();
    // A pivot table labels its subtotals with a year, among the names of months.
    const auto is_summary = [is = matches(".*total.*|(sum|mean|average)\\W*"),
                             monthly = share(0, is_month) > 0.8](const Cells& row) {
      return row.size() > 1 && (monthly ? !is_month(row[0]) : std::ranges::any_of(row, is));
    };
    const bool has_summaries = !dated && !std::ranges::all_of(sample_, is_summary);
    const size_t most_cells = std::max(width_, header_.empty() ? 0 : header_.back().size());
    const auto is_missing =
        matches(R"(([-.*?_: ]|–|—|…)*|#.*|n\W?a\W?|nan|null|none|missing|-?inf(inity)?)");
    Timeline result;
    std::string unit;
    // Dates alone decide which rows are data, unless the user has.
    for (size_t row = dated && source_.first_line == 0 ? 0 : first_;
         row < (dated && source_.last_line == 0 ? file_.size() : end_); ++row) {
      const Cells cells = file_.cells(row);
      const std::string text = cell(cells, column_), date = date_in(cells);
      const double value = has_summaries && is_summary(cells) ? NAN : number_in(text, mark);
      const double time = !dated           ? static_cast<double>(row)
                          : format.empty() ? any_number(date)
                                           : seconds_in(date, format, !std::isnan(value));
      if (std::isnan(time)) {
        if (!std::isnan(value) && row >= first_) result.undated.push_back(row);
        continue;
      }
      TORCH_CHECK(
          file_.separator() != ',' || cells.size() <= most_cells || !is_number(cells.back()),
          at(row), "has ", cells.size(), " cells where others have ", most_cells, kCommaHint);
      // Without dates, other text at either end is a header or a footer.
      const bool is_meant =
          dated || (has_figure(text) && (is_number(text) || text.find(' ') == std::string::npos));
      TORCH_CHECK(!std::isnan(number_in(text, mark)) || !is_meant || is_missing(text), at(row),
                  in_quotes(text), " in column ", label(column_), " is not a number",
                  is_number(text) ? c10::str(" with '", mark, "' as its decimal mark") : "");
      (std::isnan(value) ? result.missing : result.points).push_back({time, value, row});
      const std::string own_unit = std::isnan(value) ? "" : unit_in(text);
      TORCH_CHECK(own_unit.empty() || unit.empty() || own_unit == unit, at(row), in_quotes(text),
                  " is not in ", unit, " like those before it");
      if (unit.empty()) unit = own_unit;
    }
    result.sort(/*calendar=*/!format.empty());
    return result;
  }

  /// Dates in a form that we cannot read still show when the newest comes first.
  void check_labels() const {
    const std::regex year_or_last_number(R"(((?:19|20)\d\d)|(\d{1,9})\D*$)");
    int64_t rises = 0;
    double previous = NAN;
    for (const Cells& row : sample_) {
      const std::string text =
          key_ == column_ || is_number(cell(row, key_)) ? "" : cell(row, key_).substr(0, 100);
      std::smatch found;
      const double number =
          std::regex_search(text, found, year_or_last_number) ? std::stod(found[0]) : NAN;
      rises += number > previous ? 1 : number < previous ? -2 : 0;
      previous = number;
    }
    TORCH_CHECK(rises >= 0, source_.path, ": column ", label(key_),
                " may hold dates that do not rise, such as ", in_quotes(cell(sample_.back(), key_)),
                "; write them as 2020-01-31, or give --dates none to keep the rows as they stand");
  }

  /// A row with a damaged date leaves a gap, except at either end, where it could pass for a total.
  void check_undated(const Timeline& timeline, char mark) const {
    const auto [low, high] = std::ranges::minmax(timeline.points, {}, &Timeline::Point::value);
    const auto [top, bottom] = std::ranges::minmax(timeline.points, {}, &Timeline::Point::row);
    const auto is_like_a_date = matches("[-\\d/.: ]{5,}");
    for (const size_t row : timeline.undated) {
      const std::string date = date_in(file_.cells(row));
      const double value = number_in(cell(file_.cells(row), column_), mark);
      const bool is_like_data =
          has_digit(date) &&
          std::abs(value - std::midpoint(low.value, high.value)) <= high.value - low.value &&
          (row < top.row || row > bottom.row) && timeline.undated.size() <= 2;
      TORCH_CHECK(
          !is_like_a_date(date) && !is_like_data, at(row), in_quotes(date),
          " is no date like the others; mend it, or leave it out with --first-line or --last-line");
    }
  }

  void refuse_gap(const Timeline& timeline) const {
    constexpr const char* kWayOn =
        "; to take the values that are there as evenly spaced, give --allow-gaps";
    const auto &before = timeline.points[timeline.gap - 1], &after = timeline.points[timeline.gap];
    for (const auto& [time, value, row] : timeline.missing) {
      const std::string text = cell(file_.cells(row), column_);
      TORCH_CHECK(time <= before.time || time >= after.time, at(row),
                  text.empty() ? "" : in_quotes(text) + " is no value of the series, so ",
                  "the series has a gap in column ", label(column_), kWayOn);
    }
    TORCH_CHECK(false, at(after.row), "there is a gap or an uneven step from ",
                in_quotes(date_in(file_.cells(before.row))), " to ",
                in_quotes(date_in(file_.cells(after.row))), kWayOn,
                ", or --dates none if these are no dates");
  }

  /// Without dates, a header such as pandas' 0 and an unlabelled total look like values.
  void check_ends(const std::vector<double>& values, size_t first_row, size_t last_row) const {
    if (values.size() < 4) return;
    const auto [low, high] = std::ranges::minmax(std::span(values).subspan(1));
    const std::string first = cell(file_.cells(first_row), column_);
    const bool stands_out =
        values[0] < low || values[0] > high ||
        share(column_, matches("\\d+")) * static_cast<double>(sample_.size()) < 1.5;
    TORCH_CHECK(first_row > 0 || source_.first_line > 0 || !stands_out ||
                    (first != std::to_string(column_) && !matches("(19|20)\\d\\d")(first)),
                at(first_row), in_quotes(first),
                " could be a name or a value; give --first-line the line of the first value");
    double sum = 0, largest = 0;
    for (size_t count = 1; count < values.size() && source_.last_line == 0 && date_parts_.empty();
         ++count) {
      sum += values[values.size() - 1 - count];
      largest = std::max(largest, std::abs(values[values.size() - 1 - count]));
      const bool is_sum =
          std::abs(sum - values.back()) < std::abs(sum) / 500 && std::abs(sum) > 3 * largest;
      TORCH_CHECK(!is_sum, at(last_row),
                  "its value could be a total; give --last-line the line of the last value");
    }
  }

  const SeriesSource& source_;
  CsvFile file_;
  size_t first_ = 0, end_ = file_.size(), width_ = 0, key_ = 0, column_ = SIZE_MAX;
  std::vector<Cells> header_, sample_;
  DateParts date_parts_;
  /// Those that fit the dates best. It is "" where they are plain numbers, or there are none.
  std::vector<std::string> formats_;
};

}  // namespace

Series read_series(const SeriesSource& source) { return SeriesTable(source).read(); }

}  // namespace fracopt::app
