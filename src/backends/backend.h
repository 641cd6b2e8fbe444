#pragma once

#include <c10/core/Device.h>

#include <span>

#include "backends/span.h"

namespace fracopt::detail {

struct Backend {
  const char* name;
  /// Steps all the spans in one pass. Null where the rule runs in ATen operations instead.
  void (*run)(Kind kind, std::span<const Span> spans, c10::Device device);
  /// Whether the device's current stream is recording a graph.
  bool (*is_capturing)(c10::Device device);
};

const Backend& cpu_backend();
/// The kernel if it can run on that device, and otherwise ATen. Each device is examined once.
const Backend& cuda_backend(c10::Device device);
const Backend& aten_backend();

const Backend& backend_for(c10::Device device);

/// Sends this thread's CPU tensors to another back end, or to their own again if null. With it the
/// tests reach the ATen path and the CUDA kernel's body on a machine that has only a CPU.
void redirect_cpu_tensors(const Backend* backend);

}  // namespace fracopt::detail
