#include "data/gzip_reader.h"

#include <c10/util/Exception.h>
#include <c10/util/error.h>
#include <zlib.h>

#include <cerrno>

namespace fracopt::app {

GzipReader::GzipReader(const std::filesystem::path& path)
    : file_(gzopen(path.c_str(), "rb"), gzclose) {
  TORCH_CHECK(file_, "it cannot be read: ", c10::utils::str_error(errno));
  gzbuffer(file_.get(), 1 << 17);
}

bool GzipReader::compressed() const { return gzdirect(file_.get()) == 0; }

size_t GzipReader::read(void* destination, size_t bytes) {
  const size_t got = gzfread(destination, 1, bytes, file_.get());
  int error = Z_OK;
  gzerror(file_.get(), &error);
  TORCH_CHECK(error != Z_ERRNO, "it cannot be read: ", c10::utils::str_error(errno));
  TORCH_CHECK(error == Z_OK, "its gzip data is ", error == Z_BUF_ERROR ? "cut short" : "damaged");
  return got;
}

}  // namespace fracopt::app
