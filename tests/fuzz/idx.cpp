#include "data/idx.h"

#include "harness.h"

using namespace fracopt::app;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto path = as_file(data, size);
  for (const int dimensions : {1, 3}) {
    try {
      const at::Tensor contents = read_idx(path, dimensions);
      require(contents.dim() == dimensions && contents.numel() > 0);
      const bool gzipped = data[0] != 0;
      require(gzipped || contents.nbytes() + sizeof(uint32_t) * (dimensions + 1) == size);
    } catch (const std::runtime_error& refusal) {
      require(std::string(refusal.what()).starts_with(path.string() + ": it"));
    }
  }
  return 0;
}
