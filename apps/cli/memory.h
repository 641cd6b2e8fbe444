#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <stdexcept>
#include <string>

namespace fracopt::app {

struct LackOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs `body`, which needs about `bytes` on `device`, or 0 if that is not known. Throws a
/// `LackOfMemory` that names `job` if an allocation fails, or at once if it is bound to: Linux
/// kills a process that takes too much, and a GPU under Windows spills to the host's memory.
void with_memory_for(const std::string& job, double bytes, const std::function<void()>& body,
                     c10::Device device = c10::kCPU);

}  // namespace fracopt::app
