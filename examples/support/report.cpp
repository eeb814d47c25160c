#include "examples/support/report.hpp"

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <iostream>
#include <vector>

namespace examples {
namespace {

using weft::Tensor;

constexpr int64_t kTestBatchSize = 500;
constexpr int kWarmUpRounds = 2;
constexpr int kTimedRounds = 11;
constexpr int kStepsPerRound = 4;

const char* mode_name(weft::Mode mode) {
  switch (mode) {
    case weft::Mode::fused: return "fused";
    case weft::Mode::eager: return "eager";
    case weft::Mode::reference: return "reference";
  }
  return "";
}

// Each step gets new images: on one batch the loss would fall to nothing, and the steps would not be typical.
double milliseconds_per_step(weft::Mode mode, const std::function<float(const Tensor&)>& train_step, int64_t samples,
                             int64_t batch_size) {
  const Tensor indices = weft::randint(samples, {kStepsPerRound, batch_size});
  weft::eval({indices});
  const weft::ModeGuard guard(mode);
  const auto start = std::chrono::steady_clock::now();
  for (const Tensor& batch : indices.unbind()) train_step(batch);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / kStepsPerRound;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

void print_setup(const weft::nn::Module& model, const Dataset& train_set, const Dataset& test_set) {
  WEFT_CHECK(train_set.size() > 0U, "the training set holds no images");
  WEFT_CHECK(test_set.size() > 0U, "the test set holds no images");
  int64_t parameters = 0;
  for (const Tensor& parameter : model.parameters()) parameters += parameter.numel();
  std::cout << model << '\n'
            << parameters << " parameters; " << *train_set.size() << " training and " << *test_set.size()
            << " test images\n"
            << "mode " << mode_name(weft::current_mode()) << ", instruction set " << weft::current_isa() << ", threads "
            << weft::get_num_threads() << '\n'
            << std::flush;
}

double accuracy(const std::function<Tensor(const Tensor&)>& model, const Dataset& images) {
  const weft::NoGradGuard no_grad;
  const std::vector<Tensor> inputs = images.images().split(kTestBatchSize);
  const std::vector<Tensor> labels = images.targets().split(kTestBatchSize);
  int64_t correct = 0;
  for (size_t i = 0; i < inputs.size(); ++i) correct += (model(inputs[i]).argmax(1) == labels[i]).sum().item<int64_t>();
  return static_cast<double>(correct) / static_cast<double>(*images.size());
}

void print_summary(const std::function<float(const Tensor&)>& train_step, int64_t samples, int64_t batch_size) {
  const weft::Stats built = weft::stats();
  std::printf("built %" PRId64 " plans and %" PRId64 " kernels, in %.1f ms\n", built.plans_built,
              built.kernels_compiled, 1e3 * built.compile_seconds);
  std::fflush(stdout);

  // The modes take turns, so that whatever else the machine is doing slows both alike.
  batch_size = std::min(batch_size, samples);
  std::vector<double> fused;
  std::vector<double> eager;
  for (int round = 0; round < kWarmUpRounds + kTimedRounds; ++round) {
    const double fused_time = milliseconds_per_step(weft::Mode::fused, train_step, samples, batch_size);
    const double eager_time = milliseconds_per_step(weft::Mode::eager, train_step, samples, batch_size);
    if (round < kWarmUpRounds) continue;
    fused.push_back(fused_time);
    eager.push_back(eager_time);
  }
  std::printf("step time: fused %.3f ms, eager %.3f ms; fused is %.2f times as fast\n", median(fused), median(eager),
              median(eager) / median(fused));
}

}  // namespace examples
