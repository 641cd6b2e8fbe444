#include "cuda_on_host.h"

#include "grid.h"

namespace fracopt::test {
namespace {

void run(detail::Kind kind, std::span<const detail::Span> spans, c10::Device /*device*/) {
  detail::cuda::for_each_launch(
      kind, spans, detail::cuda::Support::kLongTables, [](const auto& table, uint32_t blocks) {
        for (uint32_t block = 0; block < blocks; ++block) {
          for (int thread = 0; thread < detail::cuda::kThreads; ++thread) {
            detail::cuda::kernel_body(table, block, thread);
          }
        }
      });
}

}  // namespace

const detail::Backend& cuda_on_host() {
  static constexpr detail::Backend kBackend{"CUDA on the host", run, nullptr};
  return kBackend;
}

}  // namespace fracopt::test
