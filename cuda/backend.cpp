#include "backend.h"

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "launch.h"

namespace fracopt::detail {
namespace {

void run(Kind kind, std::span<const Span> spans, c10::Device device) {
  const c10::cuda::CUDAGuard on_device(device);
  C10_CUDA_CHECK(cuda::launch(kind, spans, c10::cuda::getCurrentCUDAStream(device.index())));
}

bool is_capturing(c10::Device device) {
  const c10::cuda::CUDAGuard on_device(device);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  C10_CUDA_CHECK(cudaStreamIsCapturing(c10::cuda::getCurrentCUDAStream(device.index()), &status));
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace

const Backend& cuda_backend() {
  static constexpr Backend kBackend{"CUDA", run, is_capturing};
  return kBackend;
}

}  // namespace fracopt::detail
