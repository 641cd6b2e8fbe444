#include "ar/csv_table.h"

#include <c10/util/Exception.h>

#include <array>
#include <boost/tokenizer.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string_view>

namespace fracopt::app {
namespace {

constexpr size_t kMaxBytes = size_t{256} << 20;
constexpr size_t kMaxRows = 10'000'000;
constexpr size_t kRowsToJudgeSeparatorBy = 1000;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// One row's text, which spans several lines where a quoted cell does.
struct Record {
  size_t line;
  std::string_view text;
};

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    text.append(block.data(), file.gcount());
    TORCH_CHECK(text.size() <= kMaxBytes, path, " is over the limit of ", kMaxBytes >> 20, " MiB");
  }
  TORCH_CHECK(file.eof() && !file.bad(), "cannot read ", path, ": ", std::strerror(errno));
  TORCH_CHECK(text.find('\0') == std::string::npos, path,
              " is not UTF-8 text; save it as CSV UTF-8");
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// Boost.Tokenizer splits one record into cells, and leaves finding the records to its caller.
std::vector<Record> find_records(std::string_view text, const std::string& path) {
  std::vector<Record> records;
  size_t start = 0;
  size_t start_line = 1;
  size_t line = 1;
  bool quoted = false;
  char previous = '\n';
  for (size_t at = 0; at <= text.size(); ++at) {
    const char letter = at < text.size() ? text[at] : '\n';
    // A quote in the middle of a cell, as in 5" of rain, opens nothing.
    if (letter == '"') quoted = !quoted && std::strchr("\r\n\t,; \"", previous) != nullptr;
    if (letter == '\r' || letter == '\n') {
      if (letter == '\r' || previous != '\r') ++line;
      if (!quoted) {
        const auto record = text.substr(start, at - start);
        if (!trim(record).empty()) records.push_back({start_line, record});
        TORCH_CHECK(records.size() <= kMaxRows, path, " is over the limit of ", kMaxRows, " rows");
        start = at + 1;
        start_line = line;
      }
    }
    previous = letter;
  }
  TORCH_CHECK(!quoted, path, ", line ", start_line, ": a quote is never closed");
  return records;
}

std::vector<std::string> split(std::string_view record, char separator) {
  using Grammar = boost::escaped_list_separator<char>;
  const Grammar grammar(/*e=*/"", std::string(1, separator), /*q=*/"\"");
  std::vector<std::string> cells;
  for (const auto& cell : boost::tokenizer<Grammar, const char*>(
           record.data(), record.data() + record.size(), grammar)) {
    cells.emplace_back(trim(cell));
  }
  return cells;
}

char likely_separator(const std::vector<Record>& records) {
  const size_t stride = records.size() / kRowsToJudgeSeparatorBy + 1;
  for (const char separator : {'\t', ';'}) {
    int lead = 0;
    for (size_t i = 0; i < records.size(); i += stride) {
      lead += split(records[i].text, separator).size() > 1 ? 1 : -1;
    }
    if (lead > 0) return separator;
  }
  return ',';
}

}  // namespace

const std::string& CsvRow::cell(size_t column) const {
  static const std::string kEmpty;
  return column < cells.size() ? cells[column] : kEmpty;
}

CsvTable read_csv(const std::string& path, std::optional<char> separator) {
  const std::string text = read_text(path);
  const auto records = find_records(text, path);
  CsvTable table{separator ? *separator : likely_separator(records), {}};
  for (const Record& record : records) {
    auto cells = split(record.text, table.separator);
    // A lone "" is how pandas writes a gap in a single column; bare separators are a blank row.
    const bool is_gap = cells.size() == 1;
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (!cells.empty() || is_gap) table.rows.push_back({record.line, std::move(cells)});
  }
  return table;
}

}  // namespace fracopt::app
