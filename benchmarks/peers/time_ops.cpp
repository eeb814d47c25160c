// Times one op or module of each family, forward and backward, on a small and a large input. scripts/compare-peers runs
// it. Each line of its output is JSON: the name, the median time, and a sum that the contenders must agree on.
//   time_ops [PART OF A NAME]
#include <torch/torch.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

namespace {

namespace nn = torch::nn;
namespace F = torch::nn::functional;  // NOLINT(readability-identifier-naming): libtorch's usual alias.
using torch::Tensor;
using Op = std::function<Tensor(const Tensor&)>;

struct Family {
  std::string name;
  std::vector<int64_t> small;
  std::vector<int64_t> large;
  std::function<Op(const Tensor& input)> make;
};

// The libraries' random streams differ, so both compute their inputs: a scatter of numbers between -1 and 1.
Tensor scattered(torch::IntArrayRef sizes, double phase = 0) {
  const Tensor counts = torch::arange(torch::empty(sizes).numel(), torch::kFloat64);
  Tensor values = ((counts.square().remainder(10007) * 0.61) + counts + phase).sin().to(torch::kFloat32).view(sizes);
  values.sum().item<float>();
  return values;
}

template <class Holder>
Holder filled(Holder module) {
  const torch::NoGradGuard no_grad;
  for (const Tensor& parameter : module->parameters()) parameter.copy_(scattered(parameter.sizes(), 1) / 16);
  return module;
}

auto plain(const Op& op) {
  return [op](const Tensor& /*input*/) { return op; };
}

auto of_module(const auto& module) {
  return plain([layer = filled(module)](const Tensor& x) { return layer.ptr()->forward(x); });
}

Tensor positive_definite(const Tensor& x) { return (x.mm(x.t()) / x.size(0)) + torch::eye(x.size(0)); }

Op grid_sample(const Tensor& input) {
  const Tensor grid = scattered({input.size(0), input.size(2), input.size(3), 2}, 2);
  return [grid](const Tensor& x) { return torch::grid_sampler(x, grid, 0, 0, false); };
}

Op ctc_loss(const Tensor& input) {
  const int64_t batch = input.size(1);
  const int64_t letters = input.size(0) / 5;
  const Tensor targets = (scattered({batch, letters}).abs() * 9).to(torch::kInt64) + 1;
  const std::vector<int64_t> lengths(batch, input.size(0));
  const std::vector<int64_t> target_lengths(batch, letters);
  return [=](const Tensor& x) { return torch::ctc_loss(x.log_softmax(2), targets, lengths, target_lengths); };
}

Op rnn(const Tensor& input) {
  const nn::RNN layer = filled(nn::RNN(input.size(2), input.size(2)));
  return [layer](const Tensor& x) { return std::get<0>(layer.ptr()->forward(x)); };
}

std::vector<Family> families() {
  const std::vector<int64_t> rows{16, 64};
  const std::vector<int64_t> many_rows{1024, 1024};
  const std::vector<int64_t> images{2, 16, 8, 8};
  const std::vector<int64_t> large_images{8, 16, 96, 96};
  const std::vector<int64_t> volumes{1, 16, 4, 8, 8};
  const std::vector<int64_t> large_volumes{2, 16, 24, 32, 32};
  const auto encoder = nn::TransformerEncoderLayerOptions(128, 4).dim_feedforward(512).dropout(0);
  return {
      {"asinh", rows, many_rows, plain([](const Tensor& x) { return x.asinh(); })},
      {"erfinv", rows, many_rows, plain([](const Tensor& x) { return (x * 0.9).erfinv(); })},
      {"lgamma", rows, many_rows, plain([](const Tensor& x) { return (x + 2).lgamma(); })},
      {"cumprod", rows, many_rows, plain([](const Tensor& x) { return ((x / 8) + 1).cumprod(1); })},
      {"cummax", rows, many_rows, plain([](const Tensor& x) { return std::get<0>(x.cummax(1)); })},
      {"median", rows, many_rows, plain([](const Tensor& x) { return std::get<0>(x.median(1)); })},
      {"quantile", rows, many_rows, plain([](const Tensor& x) { return x.quantile(0.3, 1); })},
      {"unfold", rows, many_rows, plain([](const Tensor& x) { return x.unfold(1, 8, 4); })},
      {"cdist", rows, {512, 128}, plain([](const Tensor& x) { return torch::cdist(x, x.detach() + 1); })},
      {"cosine_similarity", rows, many_rows, plain([](const Tensor& x) { return F::cosine_similarity(x, x.flip(0)); })},
      {"triplet_margin_loss", rows, many_rows,
       plain([](const Tensor& x) { return F::triplet_margin_loss(x, x.flip(0), x.flip(1)); })},
      {"linalg_inv", {8, 8}, {256, 256}, plain([](const Tensor& x) { return positive_definite(x).inverse(); })},
      {"linalg_cholesky", {8, 8}, {256, 256}, plain([](const Tensor& x) {
         return torch::linalg_cholesky(positive_definite(x));
       })},
      {"linalg_svdvals", {8, 8}, {256, 256}, plain([](const Tensor& x) { return torch::linalg_svdvals(x); })},
      {"linalg_matrix_exp", {8, 8}, {256, 256}, plain([](const Tensor& x) { return (x / 16).matrix_exp(); })},
      {"rfft", rows, many_rows, plain([](const Tensor& x) { return torch::fft::rfft(x).abs(); })},
      {"rfft of one signal", {1, 421}, {1, 44100}, plain([](const Tensor& x) { return torch::fft::rfft(x).abs(); })},
      {"rfft2 and irfft2", images, large_images, plain([](const Tensor& x) {
         return torch::fft::irfft2(torch::fft::rfft2(x).slice(-1, 0, 4), x.sizes().slice(2));
       })},
      {"stft", {2, 1600}, {16, 32000}, plain([](const Tensor& x) {
         return x.stft(400, 160, 400, torch::hann_window(400), true, "reflect", false, true, true).abs();
       })},
      {"complex matmul", {16, 16, 2}, {256, 256, 2}, plain([](const Tensor& x) {
         return torch::view_as_real(torch::view_as_complex(x).mm(torch::view_as_complex(x)));
       })},
      {"erfc", rows, many_rows, plain([](const Tensor& x) { return x.erfc(); })},
      {"i0", rows, many_rows, plain([](const Tensor& x) { return x.i0(); })},
      {"igamma", rows, {256, 256}, plain([](const Tensor& x) { return (x.detach().flip(0) + 2).igamma(x + 2); })},
      {"logcumsumexp", rows, many_rows, plain([](const Tensor& x) { return x.logcumsumexp(1); })},
      {"ctc_loss", {20, 4, 12}, {200, 32, 48}, ctc_loss},
      {"grid_sample", images, large_images, grid_sample},
      {"InstanceNorm2d", images, large_images,
       of_module(nn::InstanceNorm2d(nn::InstanceNorm2dOptions(16).affine(true)))},
      {"LocalResponseNorm", images, large_images, of_module(nn::LocalResponseNorm(5))},
      {"ReflectionPad2d", images, large_images, of_module(nn::ReflectionPad2d(3))},
      {"PixelShuffle", images, large_images, of_module(nn::PixelShuffle(2))},
      {"Unfold", images, large_images, of_module(nn::Unfold(nn::UnfoldOptions(3)))},
      {"AdaptiveMaxPool2d", images, large_images, of_module(nn::AdaptiveMaxPool2d(7))},
      {"max_pool2d_with_indices", images, large_images,
       plain([](const Tensor& x) { return std::get<0>(torch::max_pool2d_with_indices(x, 2)); })},
      {"Conv3d", volumes, large_volumes, of_module(nn::Conv3d(nn::Conv3dOptions(16, 32, 3).padding(1)))},
      {"ConvTranspose3d", volumes, large_volumes,
       of_module(nn::ConvTranspose3d(nn::ConvTranspose3dOptions(16, 8, 2).stride(2)))},
      {"MaxPool3d", volumes, large_volumes, of_module(nn::MaxPool3d(2))},
      {"AvgPool3d", volumes, large_volumes, of_module(nn::AvgPool3d(2))},
      {"RNN", {10, 4, 32}, {64, 32, 256}, rnn},
      {"TransformerEncoderLayer", {8, 2, 128}, {128, 16, 128}, of_module(nn::TransformerEncoderLayer(encoder))},
  };
}

void time_one(const std::string& name, const Family& family, torch::IntArrayRef sizes) {
  const Tensor input = scattered(sizes).requires_grad_();
  const Op op = family.make(input);
  std::vector<double> seconds;
  double total = 0;
  double sum = 0;
  while (seconds.size() < 5 || total < 0.15) {
    const auto start = std::chrono::steady_clock::now();
    const Tensor loss = op(input).square().mean();
    const Tensor gradient = torch::autograd::grad({loss}, {input}).front();
    sum = (loss.detach() + (gradient.square().sum() * input.numel())).item<double>();
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (seconds.size() > 1) total += seconds.back();
  }
  std::ranges::sort(seconds);
  std::cout << R"({"name": ")" << name << R"(", "seconds": )" << seconds[seconds.size() / 2] << R"(, "sum": )" << sum
            << "}\n";
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the message of an uncaught error suffices.
  for (const Family& family : families()) {
    if (argc > 1 && family.name.find(argv[1]) == std::string::npos) continue;
    time_one(family.name + ", small", family, family.small);
    time_one(family.name + ", large", family, family.large);
  }
}
