#pragma once

#include "backends/span.h"

namespace fracopt::detail::cpu {

/// Steps the elements of a span from `begin` up to `end`.
using Loop = void (*)(const Span& span, int64_t begin, int64_t end);

// loops.cpp, compiled once for each instruction set.
Loop baseline_loop(Kind kind);
Loop avx2_loop(Kind kind);
Loop avx512_loop(Kind kind);

}  // namespace fracopt::detail::cpu
