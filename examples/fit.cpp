#include <fracopt/fracopt.h>
#include <torch/torch.h>

int main() {
  torch::nn::Linear model(4, 1);
  fracopt::FracSGD optimizer(model->parameters(), fracopt::FracSGDOptions(0.02).order(1.2));
  const auto x = torch::randn({256, 4}), y = x.sum(1, true);
  for (int step = 0; step < 200; ++step) {
    optimizer.zero_grad();
    torch::mse_loss(model(x), y).backward();
    optimizer.step();
  }
  std::cout << "loss " << torch::mse_loss(model(x), y).item<float>() << '\n';
}
