#pragma once

#include <filesystem>
#include <memory>

struct gzFile_s;

namespace fracopt::app {

/// Reads a file that may be gzipped: zlib passes any other through as it is.
class GzipReader {
 public:
  explicit GzipReader(const std::filesystem::path& path);

  [[nodiscard]] bool compressed() const;

  /// Returns how many bytes it read, which is fewer than `bytes` only at the end.
  size_t read(void* destination, size_t bytes);

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace fracopt::app
