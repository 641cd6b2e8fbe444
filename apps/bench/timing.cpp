#include "bench/timing.h"

#include <torch/cuda.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace fracopt::app {
namespace {

// Long enough to hide the clock, and on a GPU the wait for the last kernel.
constexpr double kSampleSeconds = 0.004;
constexpr size_t kFewestRounds = 5;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double seconds_per_step(const Contender& contender, int64_t steps, c10::Device device) {
  if (device.is_cuda()) torch::cuda::synchronize(device.index());
  const double start = now();
  for (int64_t step = 0; step < steps; ++step) contender.step();
  if (device.is_cuda()) torch::cuda::synchronize(device.index());
  return (now() - start) / static_cast<double>(steps);
}

struct Entry {
  Contender contender;
  double estimate;
  std::vector<double> samples;

  [[nodiscard]] double quantile(double share) const {
    return samples[std::lround(share * static_cast<double>(samples.size() - 1))];
  }
};

}  // namespace

std::vector<Timing> time_interleaved(std::vector<Contender> contenders, c10::Device device,
                                     double seconds) {
  std::vector<Entry> entries;
  for (Contender& contender : contenders) {
    contender.step();  // makes its state
    const double estimate =
        std::min(seconds_per_step(contender, 1, device), seconds_per_step(contender, 1, device));
    entries.push_back({std::move(contender), estimate, {}});
  }
  // A form that takes seconds and is far behind another of its role would only use up the time.
  const std::vector<Entry> all = entries;
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.estimate > 0.05 && std::ranges::any_of(all, [&](const Entry& other) {
             return other.contender.role == entry.contender.role &&
                    other.estimate * 1.3 < entry.estimate;
           });
  });

  const double deadline = now() + seconds;
  while (entries[0].samples.size() < kFewestRounds || now() < deadline) {
    for (Entry& entry : entries) {
      const auto steps = static_cast<int64_t>(std::ceil(kSampleSeconds / entry.estimate));
      if (steps > 1) entry.contender.step();  // brings a small model back into the cache
      entry.samples.push_back(seconds_per_step(entry.contender, steps, device));
    }
  }

  std::vector<Timing> timings;
  for (Entry& entry : entries) {
    std::ranges::sort(entry.samples);
    const double median = entry.quantile(0.5);
    const Timing timing{entry.contender.role, entry.contender.form, median,
                        (entry.quantile(0.75) - entry.quantile(0.25)) / median};
    const auto rival = std::ranges::find(timings, timing.role, &Timing::role);
    if (rival == timings.end()) {
      timings.push_back(timing);
    } else if (median < rival->median_seconds) {
      *rival = timing;
    }
  }
  return timings;
}

}  // namespace fracopt::app
