// Learns to tell stripes that run across from those that run down, and checks that a saved copy does too.
#include <c10/util/irange.h>
#include <torch/nn/module.h>
#include <torch/torch.h>

namespace {

struct Stripes : torch::data::Dataset<Stripes> {
  torch::data::Example<> get(size_t index) override {
    const at::Tensor image = torch::randn({1, 1, 6}).expand({1, 6, 6});
    return {index % 2 == 0 ? image : image.transpose(1, 2), torch::tensor(static_cast<int64_t>(index % 2))};
  }
  c10::optional<size_t> size() const override { return 64; }
};

struct NetImpl : torch::nn::Module {
  NetImpl() { register_module("layers", layers); }
  torch::Tensor forward(const torch::Tensor& images) { return layers->forward(images); }

  torch::nn::Sequential layers{torch::nn::Conv2d(1, 8, 2), torch::nn::ReLU(), torch::nn::AdaptiveAvgPool2d(1),
                               torch::nn::Flatten(), torch::nn::Linear(8, 2)};
};
TORCH_MODULE(Net);

}  // namespace

void check_habits();

int main() try {
  check_habits();
  torch::manual_seed(1);
  const auto loader = torch::data::make_data_loader(Stripes().map(torch::data::transforms::Stack<>()), 16);
  Net net;
  torch::optim::Adam optimizer(net->parameters(), 0.05);
  for ([[maybe_unused]] const int epoch : c10::irange(20)) {
    for (auto& batch : *loader) {
      optimizer.zero_grad();
      torch::nn::functional::cross_entropy(net(batch.data), batch.target).backward();
      optimizer.step();
    }
  }

  torch::save(net, "net.pt");
  Net copy;
  torch::load(copy, "net.pt");
  const torch::data::Example<> batch = *loader->begin();
  const auto right = (copy(batch.data).argmax(1) == batch.target).sum().item<int64_t>();
  TORCH_CHECK(right >= 15, "only ", right, " of 16 are right");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
