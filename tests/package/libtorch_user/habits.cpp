// What libtorch programs do with its namespaces, headers and settings.
#include <torch/csrc/api/include/torch/version.h>
#include <torch/extension.h>
#include <torch/mps.h>
#include <torch/script.h>

using namespace torch;  // NOLINT(google-build-using-namespace)

namespace torch::nn {
struct DoublerImpl : Module {
  Tensor forward(const Tensor& x) const { return functional::relu(x) * factor; }
  double factor = 2;
};
TORCH_MODULE(Doubler);
}  // namespace torch::nn

namespace torch::data::datasets {
struct Threes : Dataset<Threes> {
  Example<> get(size_t /*index*/) override { return {full({1}, 3.0), zeros({1})}; }
  std::optional<size_t> size() const override { return 1; }
};
}  // namespace torch::data::datasets

// weft has types of these names too.
struct Graph {
  std::queue<int> pending;
};
enum class Mode : uint8_t { train, test };

namespace {

void check_outs() {
  Tensor out = empty({0}, kFloat64);
  Tensor indices = empty({0}, kInt64);
  TORCH_CHECK(arange_out(out, 1, 5).equal(tensor({1.0, 2.0, 3.0, 4.0}, kFloat64)));
  TORCH_CHECK(special_expit_out(out, zeros({4})).sum().item<double>() == 2);
  TORCH_CHECK(special::gammaln_out(out, ones({4})).sum().item<double>() == 0);
  TORCH_CHECK(special::i0e_out(out, zeros({4})).allclose(ones_like(out)));
  const Tensor image = arange(4.0).view({1, 2, 2});
  Tensor pooled = empty({0});
  TORCH_CHECK(avg_pool2d_out(pooled, image, {2, 2}).item<float>() == 1.5);
  max_pool2d_with_indices_out(pooled, indices, image, {2, 2});
  TORCH_CHECK(pooled.item<float>() == 3 && indices.item<int64_t>() == 3);
  std::array factors{empty({0}), empty({0}), empty({0})};
  linalg_svd_out(factors[0], factors[1], factors[2], eye(2) * 3);
  TORCH_CHECK((factors[0] * factors[1]).mm(factors[2]).allclose(eye(2) * 3));
}

}  // namespace

void check_habits() {  // NOLINT(misc-use-internal-linkage)
  check_outs();
  TORCH_CHECK(Graph().pending.empty() && Mode::train != Mode::test);
  TORCH_CHECK(std::string(TORCH_VERSION) == "1.13.1" && TORCH_VERSION_MINOR == 13);
  nn::Sequential model{nn::Doubler(), nn::Identity()};
  TORCH_CHECK(model->forward(data::datasets::Threes().get(0).data).item<float>() == 6);
  TORCH_CHECK(nn::Linear(1, 1)->name() == "torch::nn::LinearImpl" && c10::str(nn::ReLU()) == "torch::nn::ReLU()");
  TORCH_CHECK(c10::str(kCPU, ' ', std::vector{1, 2}, ' ', indexing::Slice(1, 5)) == "cpu 1 2 1:5:1");
  const auto element_size = [](const Tensor& x) {
    return AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.type(), "element_size", [] { return sizeof(scalar_t); });
  };
  TORCH_CHECK(element_size(ones({1}, kHalf)) == 2 && element_size(ones({1}, kDouble)) == 8);
  TORCH_CHECK(linalg::det(eye(2) * 3).item<float>() == 9 &&
              linalg::norm(eye(2), 1, {1}, true, nullopt).sum().item<float>() == 2);
  TORCH_CHECK(fft::irfft2(fft::rfft2(eye(3), {4, 4})).sum().item<float>() == 3 &&
              fft::fftfreq(4)[2].item<float>() == -0.5);
  TORCH_CHECK(special::expit(zeros({})).item<float>() == 0.5 && special::ndtr(zeros({})).allclose(tensor(0.5)));
  TORCH_CHECK(at::index(torch::range(1, 3), {tensor({2})}).item<float>() == 3 &&
              result_type(ones({1}, kInt), 0.5) == kFloat);
  TORCH_CHECK(convolution(ones({1, 1, 2}), ones({1, 1, 2}), {}, 1, 0, 1, true, 0, 1).sum().item<float>() == 4);
  at::globalContext().setBenchmarkCuDNN(true);
  at::globalContext().setAllowFP16ReductionCuBLAS(false);
  at::globalContext().setSDPUseFlash(false);
  TORCH_CHECK(!at::globalContext().userEnabledFlashSDP() && at::globalContext().userEnabledMathSDP());
  TORCH_CHECK(at::globalContext().benchmarkCuDNN() && !mps::is_available() && at::hasCUDA() == (at::getNumGPUs() > 0));
  TORCH_CHECK(
      rand({2}, at::detail::createCPUGenerator(3)).equal(rand({2}, at::make_generator<at::CPUGeneratorImpl>(3))));
}
