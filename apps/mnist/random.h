#pragma once

#include <ATen/CPUGeneratorImpl.h>

#include <array>
#include <cstdint>
#include <random>

namespace fracopt::app {

enum class Purpose { kSplit, kWeights, kShuffle };

/// A generator of its own for each use, so that nothing depends on what was drawn before.
inline at::Generator generator_for(Purpose purpose, int64_t seed, int64_t epoch = 0) {
  std::array<uint32_t, 1> mixed;
  std::seed_seq{static_cast<int64_t>(purpose), seed, epoch}.generate(mixed.begin(), mixed.end());
  return at::detail::createCPUGenerator(mixed[0]);
}

}  // namespace fracopt::app
