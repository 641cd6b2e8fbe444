#include "cli/memory.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <unistd.h>

#include "cli/errors.h"
#include "cli/numbers.h"

namespace fracopt::app {
namespace {

/// A GPU's free memory, or all of the machine's.
double room_on(c10::Device device) {
  if (device.is_cpu()) return static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  c10::DeviceAllocator* allocator = c10::getDeviceAllocator(device.type());
  allocator->emptyCache();
  return static_cast<double>(allocator->getMemoryInfo(device.index()).first);
}

std::string in_gib(double bytes) { return format_number(bytes / 0x1p30, 3) + " GiB"; }

}  // namespace

void with_memory_for(const std::string& job, double bytes, const std::function<void()>& body,
                     c10::Device device) {
  const auto lack = [&] {
    return LackOfMemory("there is not enough memory for " + job +
                        (bytes > 0 ? ", which takes about " + in_gib(bytes) : ""));
  };
  if (bytes > 0 && bytes > room_on(device)) throw lack();
  try {
    body();
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) throw lack();
    throw;
  }
}

}  // namespace fracopt::app
