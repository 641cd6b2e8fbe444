#include "backends/backend.h"

#include <c10/core/impl/VirtualGuardImpl.h>

namespace fracopt::detail {
namespace {

thread_local const Backend* redirected = nullptr;

// A template, since older LibTorch releases have no way to ask without the CUDA Toolkit.
template <class Stream>
bool is_capturing(const Stream& stream) {
  if constexpr (requires { stream.is_capturing(); }) return stream.is_capturing();
  return false;
}

bool is_cuda_stream_capturing(c10::Device device) {
  return device.is_cuda() &&
         is_capturing(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
}

}  // namespace

const Backend& aten_backend() {
  static constexpr Backend kBackend{"ATen", nullptr, is_cuda_stream_capturing};
  return kBackend;
}

const Backend& backend_for(c10::Device device) {
  if (device.is_cpu()) return redirected != nullptr ? *redirected : cpu_backend();
#ifdef FRACOPT_CUDA_KERNEL
  if (device.is_cuda()) return cuda_backend(device);
#endif
  return aten_backend();
}

void redirect_cpu_tensors(const Backend* backend) { redirected = backend; }

}  // namespace fracopt::detail
