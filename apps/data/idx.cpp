#include "data/idx.h"

#include <ATen/ops/empty.h>

#include <array>

#include "cli/errors.h"
#include "cli/numbers.h"
#include "data/gzip_reader.h"

namespace fracopt::app {
namespace {

/// Deflate cannot shrink anything by more.
constexpr double kMaxCompression = 1032;

int64_t read_header_word(GzipReader& reader) {
  std::array<uint8_t, 4> bytes;
  TORCH_CHECK(reader.read(bytes.data(), bytes.size()) == bytes.size(),
              "it is cut short inside its header");
  int64_t word = 0;
  for (const uint8_t byte : bytes) word = word << 8 | byte;
  return word;
}

at::Tensor read_contents(const std::filesystem::path& path, int dimensions) {
  GzipReader reader(path);
  constexpr int kUnsignedBytes = 0x0800;
  TORCH_CHECK(read_header_word(reader) == kUnsignedBytes + dimensions, "it is not an idx",
              dimensions, " file of unsigned bytes");
  std::vector<int64_t> shape(dimensions);
  double bytes = 1;
  for (auto& size : shape) {
    size = read_header_word(reader);
    bytes *= static_cast<double>(size);
  }
  const auto claim = "its header claims " + format_number(bytes, 12) + " bytes";
  TORCH_CHECK(bytes > 0, claim);
  TORCH_CHECK(bytes <= kMaxIdxBytes, claim, ", and the limit is ", kMaxIdxBytes);
  const auto file_bytes = static_cast<double>(std::filesystem::file_size(path));
  TORCH_CHECK(bytes <= file_bytes * (reader.compressed() ? kMaxCompression : 1),
              "it is cut short: ", claim);

  auto contents = at::empty(shape, at::kByte);
  TORCH_CHECK(reader.read(contents.mutable_data_ptr(), contents.nbytes()) == contents.nbytes(),
              "it is cut short: ", claim);
  // Reading to the end also makes zlib compare its checksum.
  uint8_t extra = 0;
  TORCH_CHECK(reader.read(&extra, 1) == 0, claim, ", but more follow");
  return contents;
}

}  // namespace

at::Tensor read_idx(const std::filesystem::path& path, int dimensions) {
  at::Tensor contents;
  about(path.string(), [&] { contents = read_contents(path, dimensions); });
  return contents;
}

}  // namespace fracopt::app
