#include <fracopt/fracopt.h>
#include <torch/torch.h>

#include <filesystem>

int main() {
  constexpr int64_t kSteps = 400;
  const torch::Device device(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU);
  torch::nn::Linear model(4, 1);
  model->to(device);
  fracopt::FracMomentum optimizer(model->parameters(),
                                  fracopt::FracMomentumOptions(0.02).order(1.2));
  fracopt::CosineLR scheduler(optimizer, kSteps, /*warmup_steps=*/20);

  if (std::filesystem::exists("checkpoint.pt")) {
    torch::serialize::InputArchive archive;
    archive.load_from("checkpoint.pt", device);
    archive >> model >> optimizer >> scheduler;
  }

  const auto loss_of_batch = [&](int64_t step) {
    torch::manual_seed(step);
    const auto x = torch::randn({64, 4}, device);
    return torch::mse_loss(model(x), x.sum(1, true));
  };
  for (int64_t step = optimizer.inspect(model->weight).steps + 1; step <= kSteps; ++step) {
    optimizer.zero_grad();
    loss_of_batch(step).backward();
    torch::nn::utils::clip_grad_norm_(model->parameters(), 1.0);
    optimizer.step();
    scheduler.step();

    if (step % 100 == 0) {
      torch::serialize::OutputArchive archive;
      archive << model << optimizer << scheduler;
      // Written aside and renamed, so that a kill leaves the last checkpoint whole.
      archive.save_to("checkpoint.tmp");
      std::filesystem::rename("checkpoint.tmp", "checkpoint.pt");
    }
  }
  std::cout << "loss " << loss_of_batch(0).item<float>() << '\n';
}
