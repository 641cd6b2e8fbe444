#include "step/aliasing.h"

#include <ATen/ops/zeros.h>
#include <c10/util/hash.h>

#include <algorithm>
#include <span>
#include <tuple>
#include <unordered_map>

namespace fracopt::detail {
namespace {

using Footprint = Aliasing::Footprint;

Footprint footprint_of(const at::Tensor& param, Position position) {
  TORCH_CHECK(param.defined(), position, " is an undefined tensor");
  TORCH_CHECK(param.layout() == c10::kStrided && !param.is_nested(), position,
              " is sparse or nested; only gradients may be sparse");
  Footprint footprint{param.unsafeGetTensorImpl(), position, nullptr, 0, 0};
  if (param.numel() == 0 || !param.has_storage() || param.storage().data() == nullptr) {
    return footprint;
  }
  // The mutable pointer gives a copy-on-write tensor memory of its own.
  footprint.begin = static_cast<const char*>(param.mutable_data_ptr());
  int64_t extent = param.numel();
  if (!param.is_non_overlapping_and_dense()) {
    extent = 1;
    for (int64_t dim = 0; dim < param.dim(); ++dim) {
      extent += (param.size(dim) - 1) * param.stride(dim);
    }
    footprint.strides_hash = c10::get_hash(param.sizes(), param.strides()) | 1;
  }
  footprint.bytes = extent * param.itemsize();
  return footprint;
}

/// The tensor's bytes within `marks`, a map of the memory that starts at `origin`.
at::Tensor bytes_of(const Footprint& footprint, const at::Tensor& marks, const char* origin) {
  const auto item = static_cast<int64_t>(footprint.tensor->itemsize());
  std::vector<int64_t> sizes = footprint.tensor->sizes().vec();
  std::vector<int64_t> strides = footprint.tensor->strides().vec();
  for (int64_t& stride : strides) stride *= item;
  sizes.push_back(item);
  strides.push_back(1);
  return marks.as_strided(sizes, strides, footprint.begin - origin);
}

at::Tensor unmarked(size_t bytes) {
  return at::zeros({static_cast<int64_t>(bytes)}, at::TensorOptions(at::kCPU).dtype(at::kBool));
}

/// True for any slice of a dense tensor: each stride clears all that the smaller ones reach.
bool strides_nest(const c10::TensorImpl& tensor) {
  std::vector<std::pair<int64_t, int64_t>> dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.size(dim) > 1) dims.emplace_back(tensor.stride(dim), tensor.size(dim));
  }
  std::ranges::sort(dims);
  int64_t reach = 0;
  for (const auto& [stride, size] : dims) {
    if (stride <= reach) return false;
    reach += stride * (size - 1);
  }
  return true;
}

bool overlaps_itself(const Footprint& footprint) {
  if (footprint.strides_hash == 0 || strides_nest(*footprint.tensor)) return false;
  const at::Tensor marks = unmarked(footprint.bytes);
  const at::Tensor bytes = bytes_of(footprint, marks, footprint.begin);
  if (bytes.numel() > marks.numel()) return true;
  bytes.fill_(true);
  return marks.count_nonzero().item<int64_t>() != bytes.numel();
}

bool share_bytes(const Footprint& first, const Footprint& second) {
  if (first.begin + first.bytes <= second.begin) return false;
  if (first.strides_hash == 0 && second.strides_hash == 0) return true;
  const at::Tensor marks =
      unmarked(std::max(first.bytes, second.begin - first.begin + second.bytes));
  bytes_of(first, marks, first.begin).fill_(true);
  return bytes_of(second, marks, first.begin).any().item<bool>();
}

/// Checks tensors whose ranges of memory run into each other. They may still interleave cleanly,
/// as the columns of one matrix do.
void check_cluster(std::span<const Footprint> cluster, const char* end) {
  const char* origin = cluster.front().begin;
  const bool all_dense =
      std::ranges::all_of(cluster, [](const Footprint& each) { return each.strides_hash == 0; });
  const at::Tensor marks = all_dense ? at::Tensor() : unmarked(end - origin);
  for (size_t i = 0; i < cluster.size(); ++i) {
    if (!all_dense) {
      const at::Tensor bytes = bytes_of(cluster[i], marks, origin);
      const bool is_taken = bytes.any().item<bool>();
      bytes.fill_(true);
      if (!is_taken) continue;
    }
    for (const Footprint& earlier : cluster.first(i)) {
      TORCH_CHECK(!share_bytes(earlier, cluster[i]), earlier.position, " and ", cluster[i].position,
                  " overlap in memory. To tie weights, use the same tensor for both");
    }
  }
}

void check_overlaps(std::vector<Footprint> footprints) {
  const auto place = [](const Footprint& each) {
    const c10::Device device = each.tensor->device();
    return std::tuple(device.type(), device.index(), each.begin);
  };
  std::ranges::stable_sort(footprints, {}, place);
  for (size_t first = 0, last = 0; first < footprints.size(); first = last) {
    const c10::Device device = footprints[first].tensor->device();
    const char* end = footprints[first].begin + footprints[first].bytes;
    for (last = first + 1; last < footprints.size(); ++last) {
      const Footprint& next = footprints[last];
      if (next.tensor->device() != device || next.begin >= end) break;
      end = std::max(end, next.begin + next.bytes);
    }
    if (last - first > 1) check_cluster(std::span(footprints).subspan(first, last - first), end);
  }
}

}  // namespace

void Aliasing::check(const Groups& groups) {
  present_.clear();
  for (size_t group = 0; group < groups.size(); ++group) {
    size_t index = 0;
    for (const at::Tensor& param : groups[group].params()) {
      present_.push_back(footprint_of(param, {group, index++}));
    }
  }
  if (present_ == checked_) return;

  std::unordered_map<const c10::TensorImpl*, Position> first_listed;
  std::vector<bool> repeats;
  std::vector<Footprint> distinct;
  for (const Footprint& footprint : present_) {
    const auto [first, is_new] = first_listed.emplace(footprint.tensor, footprint.position);
    TORCH_CHECK(first->second.group == footprint.position.group, footprint.position, " is also ",
                first->second, "; a tensor can be in one group only");
    repeats.push_back(!is_new);
    if (!is_new || footprint.bytes == 0) continue;
    TORCH_CHECK(!overlaps_itself(footprint), footprint.position,
                " overlaps itself in memory, as an expanded tensor does; clone it first");
    distinct.push_back(footprint);
  }
  check_overlaps(std::move(distinct));
  repeats_ = std::move(repeats);
  checked_ = present_;
}

}  // namespace fracopt::detail
