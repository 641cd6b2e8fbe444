// The choice of back end, against a stand-in for the CUDA runtime. Its functions are defined here,
// and so take the place of the real ones for us and for LibTorch.

#include <c10/cuda/CUDAFunctions.h>
#include <cuda_runtime_api.h>
#include <fracopt/optimizer.h>
#include <gtest/gtest.h>

#include <array>

#include "backends/backend.h"

namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*function)(DeviceIndex));
}

namespace {

struct Card {
  int driver_version;
  cudaError_t loading;
  int loads = 0;
};

enum Index : c10::DeviceIndex { kRtx5090, kRtx2060WithDriver525, kGtx1080, kFull, kAbsent };
std::array cards = {Card{13000, cudaSuccess}, Card{12000, cudaSuccess},
                    Card{12020, cudaErrorNoKernelImageForDevice},
                    Card{13000, cudaErrorMemoryAllocation}};
int current = 0;
cudaError_t last_error = cudaSuccess;

cudaError_t answer(int* target, int value) {
  *target = value;
  return cudaSuccess;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) { return answer(count, cards.size()); }
cudaError_t cudaGetDevice(int* device) { return answer(device, current); }
cudaError_t cudaSetDevice(int device) { return answer(&current, device); }
cudaError_t cudaDriverGetVersion(int* driverVersion) {
  return answer(driverVersion, cards.at(current).driver_version);
}
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attr*/, const void* /*func*/) {
  ++cards.at(current).loads;
  return last_error = cards.at(current).loading;
}

namespace fracopt {
namespace {

c10::Device gpu(Index index) { return {c10::kCUDA, index}; }

TEST(Cards, GetTheKernelOnlyIfItLoadsAndAreExaminedOnce) {
  // LibTorch would ask the driver, which is not there, whether it may leave a device.
  c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(backend_name(gpu(kRtx5090)), "CUDA");
    EXPECT_EQ(backend_name(gpu(kRtx2060WithDriver525)), "CUDA");
    EXPECT_EQ(backend_name(gpu(kGtx1080)), "ATen");
    EXPECT_EQ(backend_name(gpu(kAbsent)), "ATen");
  }
  for (const Index index : {kRtx5090, kRtx2060WithDriver525, kGtx1080})
    EXPECT_EQ(cards[index].loads, 1);
  EXPECT_EQ(last_error, cudaSuccess);
  EXPECT_EQ(current, 0);
  EXPECT_EQ(detail::backend_for(gpu(kGtx1080)).run, nullptr);
  EXPECT_NE(detail::backend_for(gpu(kRtx5090)).run,
            detail::backend_for(gpu(kRtx2060WithDriver525)).run);

  current = kGtx1080;
  EXPECT_EQ(backend_name(c10::kCUDA), "ATen");

  EXPECT_THROW(backend_name(gpu(kFull)), c10::Error);
  cards[kFull].loading = cudaSuccess;
  EXPECT_EQ(backend_name(gpu(kFull)), "CUDA");
}

}  // namespace
}  // namespace fracopt
