#pragma once

#include <string>
#include <string_view>

namespace fracopt::app {

/// The CRC-32 of `bytes` as eight hexadecimal digits.
std::string checksum(std::string_view bytes);

}  // namespace fracopt::app
