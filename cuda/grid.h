#pragma once

// Cuts a step into launches.

#include <algorithm>
#include <span>

#include "kernel.h"

namespace fracopt::detail::cuda {

// A launch copies its whole argument, so a short list of tensors gets a short table.
inline constexpr int kShortTableBytes = 2048;
// The limit on a kernel's arguments from driver 530 on.
inline constexpr int kLongTableBytes = 32764;

enum class Support : uint8_t { kNoKernel, kShortTables, kLongTables };

/// `loads` is whether the runtime found code of ours for the card. `driver_version` is that of
/// `cudaDriverGetVersion`, which is 12010 for driver 530.
constexpr Support support_for(bool loads, int driver_version) {
  if (!loads) return Support::kNoKernel;
  return driver_version >= 12010 ? Support::kLongTables : Support::kShortTables;
}

/// A small model gets one pack a thread, to spread over the chip. A large one gets up to eight, so
/// that finding a block's tensor costs little beside its work.
template <class Table>
int chunk_for(std::span<const Span> spans) {
  constexpr int kSmallest = kThreads * Table::kWidth;
  constexpr int64_t kBlocksToFillTheChip = 8192;
  int64_t elements = 0;
  for (const Span& span : spans) elements += span.arrays.length;
  const int64_t packs = elements / (kSmallest * kBlocksToFillTheChip);
  return kSmallest * static_cast<int>(std::clamp<int64_t>(packs, 1, 8));
}

template <class Table, class Launch>
void launch_in_tables(std::span<const Span> spans, const Launch& launch) {
  while (!spans.empty()) {
    const auto part = spans.first(std::min<size_t>(spans.size(), Table::kCapacity));
    spans = spans.subspan(part.size());
    Table table;
    table.count = 0;
    table.chunk = chunk_for<Table>(part);
    uint32_t blocks = 0;
    for (const Span& span : part) {
      table.first_block[table.count] = blocks;
      table.entries[table.count++] = {
          span.arrays, unpack<typename Table::Rule, typename Table::Format::Scalar>(*span.scalars)};
      blocks += static_cast<uint32_t>((span.arrays.length + table.chunk - 1) / table.chunk);
    }
    launch(table, blocks);
  }
}

/// Calls `launch(table, blocks)` until every span is covered. No span may be empty.
template <class Launch>
void for_each_launch(Kind kind, std::span<const Span> spans, Support support,
                     const Launch& launch) {
  kind.visit([&]<class Rule, class Format>(Rule, Format) {
    using Short = Table<Rule, Format, kShortTableBytes>;
    using Long = Table<Rule, Format, kLongTableBytes>;
    static_assert(sizeof(Long) <= kLongTableBytes);
    if (spans.size() <= Short::kCapacity || support != Support::kLongTables) {
      launch_in_tables<Short>(spans, launch);
    } else {
      launch_in_tables<Long>(spans, launch);
    }
  });
}

}  // namespace fracopt::detail::cuda
