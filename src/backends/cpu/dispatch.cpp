#include <ATen/Parallel.h>
#include <ATen/Version.h>

#include <algorithm>
#include <string>

#include "backends/backend.h"
#include "backends/cpu/loops.h"

namespace fracopt::detail {
namespace {

// Work is shared out in blocks of this many elements, so that two threads never write to one cache
// line of an aligned tensor. Starting a span costs about as much as one block.
constexpr int64_t kBlock = 64;
// Below this much work for each thread, waking it costs more than it saves.
constexpr int64_t kBlocksPerThread = 16384 / kBlock;

int64_t blocks_in(const Span& span) { return (span.arrays.length + kBlock - 1) / kBlock + 1; }

template <cpu::Loop (*kFindLoop)(Kind)>
void run(Kind kind, std::span<const Span> spans, c10::Device /*device*/) {
  const cpu::Loop loop = kFindLoop(kind);
  int64_t blocks = 0;
  for (const Span& span : spans) blocks += blocks_in(span);

  at::parallel_for(0, blocks, kBlocksPerThread, [&](int64_t first, int64_t last) {
    int64_t start = 0;
    for (const Span& span : spans) {
      if (start >= last) break;
      const int64_t begin = std::max<int64_t>(first - start, 0) * kBlock;
      const int64_t end = std::min((last - start) * kBlock, span.arrays.length);
      if (begin < end) loop(span, begin, end);
      start += blocks_in(span);
    }
  });
}

Backend choose_backend() {
#ifdef __x86_64__
  const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") return {"AVX-512", run<cpu::avx512_loop>, nullptr};
  if (capability == "AVX2") return {"AVX2", run<cpu::avx2_loop>, nullptr};
#endif
  return {"baseline", run<cpu::baseline_loop>, nullptr};
}

}  // namespace

const Backend& cpu_backend() {
  static const Backend backend = choose_backend();
  return backend;
}

}  // namespace fracopt::detail
