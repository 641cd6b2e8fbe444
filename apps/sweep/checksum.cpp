#include "sweep/checksum.h"

#include <zlib.h>

#include <iomanip>
#include <sstream>

#include "sweep/experiment.h"

namespace fracopt::app {

std::string checksum(std::string_view bytes) {
  std::ostringstream text;
  text << std::hex << std::setw(8) << std::setfill('0')
       << crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return text.str();
}

std::string fingerprint(const std::vector<at::Tensor>& tensors) {
  std::string parts;
  for (const auto& tensor : tensors) {
    const auto dense = tensor.cpu().contiguous();
    parts += c10::str(dense.sizes(),
                      checksum({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()}));
  }
  return checksum(parts);
}

}  // namespace fracopt::app
