// What only a real GPU can show. Built with the CUDA kernel.

#include <ATen/ops/ones.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "support/suites.h"

namespace fracopt::test {
namespace {

constexpr const char* kNeedsGpu = "only a GPU has streams";

TEST_P(EveryOptimizer, StepsOnTheCurrentStream) {
  if (!device.is_cuda()) GTEST_SKIP() << kNeedsGpu;
  const at::Tensor param = noise({1000});
  const at::Tensor twin = param.clone();
  const at::Tensor gradient = noise_like(param);
  twin.mutable_grad() = gradient;
  start({twin}).optimizer->step();
  param.mutable_grad() = gradient.mul(0);
  const Trial trial = start({param});
  c10::cuda::device_synchronize();

  const c10::cuda::CUDAStreamGuard side(c10::cuda::getStreamFromPool(false, device.index()));
  // A kernel on any other stream would overtake this work, and read the gradient while it is 0.
  const at::Tensor busy = at::ones({1 << 26}, param.options());
  for (int i = 0; i < 100; ++i) busy.sin_();
  param.grad().copy_(gradient);
  trial.optimizer->step();
  EXPECT_TRUE(identical(param, twin));
}

TEST_P(EveryOptimizer, StepsOnTheParametersDevice) {
  if (!device.is_cuda() || c10::cuda::device_count() < 2) GTEST_SKIP() << "needs two GPUs";
  Trial trial = start({noise({100}), noise({100}).to(c10::Device(at::kCUDA, 1))});
  const c10::cuda::CUDAGuard elsewhere(1);
  trial.run(2);
  EXPECT_EQ(c10::cuda::current_device(), 1);
  trial.expect_oracle_weights();
}

TEST_P(EveryOptimizer, RefusesGraphCapture) {
  if (!device.is_cuda()) GTEST_SKIP() << kNeedsGpu;
  Trial trial = start({noise({100})});
  trial.run(1);
  c10::cuda::device_synchronize();
  const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool(false, device.index());
  const c10::cuda::CUDAStreamGuard side(stream);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), cudaSuccess);
  EXPECT_TRUE(refuses([&] { trial.optimizer->step(); }, "CUDA graph"));
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  trial.run(1);
  trial.expect_oracle_weights();
}

}  // namespace
}  // namespace fracopt::test
