#include "data/idx.h"

#include <ATen/ops/empty.h>
#include <c10/util/error.h>
#include <zlib.h>

#include <array>
#include <memory>

#include "cli/errors.h"
#include "cli/numbers.h"

namespace fracopt::app {
namespace {

/// Deflate cannot shrink anything by more.
constexpr double kMaxCompression = 1032;

/// zlib passes a file that is not gzipped through as it is.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {
    TORCH_CHECK(file_, "it cannot be read: ", c10::utils::str_error(errno));
    gzbuffer(file_.get(), 1 << 17);
  }

  [[nodiscard]] bool compressed() const { return gzdirect(file_.get()) == 0; }

  /// Whether there were that many bytes.
  bool read(void* destination, size_t bytes) {
    const size_t got = gzfread(destination, 1, bytes, file_.get());
    int error = Z_OK;
    gzerror(file_.get(), &error);
    TORCH_CHECK(error != Z_ERRNO, "it cannot be read: ", c10::utils::str_error(errno));
    TORCH_CHECK(error == Z_OK, "its gzip data is ", error == Z_BUF_ERROR ? "cut short" : "damaged");
    return got == bytes;
  }

  int64_t read_header_word() {
    std::array<uint8_t, 4> bytes;
    TORCH_CHECK(read(bytes.data(), bytes.size()), "it is cut short inside its header");
    int64_t word = 0;
    for (const uint8_t byte : bytes) word = word << 8 | byte;
    return word;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

at::Tensor read_contents(const std::filesystem::path& path, int dimensions) {
  Reader reader(path);
  constexpr int kUnsignedBytes = 0x0800;
  TORCH_CHECK(reader.read_header_word() == kUnsignedBytes + dimensions, "it is not an idx",
              dimensions, " file of unsigned bytes");
  std::vector<int64_t> shape(dimensions);
  double bytes = 1;
  for (auto& size : shape) {
    size = reader.read_header_word();
    bytes *= static_cast<double>(size);
  }
  const auto claim = "its header claims " + format_number(bytes, 12) + " bytes";
  TORCH_CHECK(bytes > 0, claim);
  TORCH_CHECK(bytes <= kMaxIdxBytes, claim, ", and the limit is ", kMaxIdxBytes);
  const auto file_bytes = static_cast<double>(std::filesystem::file_size(path));
  TORCH_CHECK(bytes <= file_bytes * (reader.compressed() ? kMaxCompression : 1),
              "it is cut short: ", claim);

  auto contents = at::empty(shape, at::kByte);
  TORCH_CHECK(reader.read(contents.mutable_data_ptr(), contents.nbytes()),
              "it is cut short: ", claim);
  // Reading to the end also makes zlib compare its checksum.
  uint8_t extra = 0;
  TORCH_CHECK(!reader.read(&extra, 1), claim, ", but more follow");
  return contents;
}

}  // namespace

at::Tensor read_idx(const std::filesystem::path& path, int dimensions) {
  at::Tensor contents;
  about(path.string(), [&] { contents = read_contents(path, dimensions); });
  return contents;
}

}  // namespace fracopt::app
