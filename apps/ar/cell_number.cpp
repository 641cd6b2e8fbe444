#include "ar/cell_number.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

namespace fracopt::app {
namespace {

constexpr std::string_view kMinusSign = "\xE2\x88\x92";
/// French spreadsheets group thousands with these. A plain space may well part two columns.
constexpr std::array kNoBreakSpaces{"\xC2\xA0", "\xE2\x80\xAF"};
/// Longer text is no number, and is not worth searching.
constexpr size_t kMaxLength = 400;

/// Whether every `mark` in the digits before the decimal mark is where thousands put it.
bool groups_thousands(std::string_view whole, char mark) {
  if (whole.size() % 4 == 0 || whole.front() == '0') return false;
  for (size_t i = 0; i < whole.size(); ++i) {
    if ((whole[i] == mark) != ((whole.size() - i) % 4 == 0)) return false;
  }
  return true;
}

}  // namespace

std::optional<double> cell_number(std::string cell, char decimal_mark) {
  if (cell.size() > kMaxLength) return {};
  const char group_mark = decimal_mark == '.' ? ',' : '.';
  for (const std::string_view space : kNoBreakSpaces) {
    for (size_t at = cell.find(space); at != std::string::npos; at = cell.find(space, at)) {
      cell.replace(at, space.size(), 1, group_mark);
    }
  }
  std::string_view text = cell;
  std::string plain;
  for (const std::string_view sign : {std::string_view("+"), std::string_view("-"), kMinusSign}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    if (sign != "+") plain = "-";
    break;
  }
  if (text.starts_with('-')) return {};

  const auto whole = text.substr(0, text.find(decimal_mark));
  const size_t last_group = text.rfind(group_mark);
  if (last_group != std::string_view::npos &&
      (last_group > whole.size() || !groups_thousands(whole, group_mark))) {
    return {};
  }
  plain += text;
  std::erase(plain, group_mark);
  std::ranges::replace(plain, decimal_mark, '.');

  double value = 0;
  const char* end = plain.data() + plain.size();
  const auto [stop, error] = std::from_chars(plain.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return {};
  return value;
}

}  // namespace fracopt::app
