#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>

/// Unlike `assert` it holds in every build, and unlike an exception it is no refusal.
inline void require(bool condition) {
  if (!condition) std::abort();
}

/// Puts the input in a file in memory, for the readers that take a path.
inline std::filesystem::path as_file(const uint8_t* data, size_t size) {
  static const int descriptor = ::memfd_create("input", 0);
  require(::ftruncate(descriptor, 0) == 0);
  require(::pwrite(descriptor, data, size, 0) == static_cast<ssize_t>(size));
  return "/proc/self/fd/" + std::to_string(descriptor);
}
