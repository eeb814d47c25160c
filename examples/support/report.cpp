#include "examples/support/report.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <vector>

namespace examples {
namespace {

using weft::Tensor;

constexpr int64_t kTestBatchSize = 500;
constexpr int64_t kComparedBatches = 8;

const char* mode_name(weft::Mode mode) {
  switch (mode) {
    case weft::Mode::fused: return "fused";
    case weft::Mode::eager: return "eager";
    case weft::Mode::reference: return "reference";
  }
  return "";
}

std::string describe_device() {
  const weft::Device device = weft::default_device();
  if (device.is_cuda()) return weft::str(device, ", ", weft::cuda::device_name(device.index()));
  return weft::str("instruction set ", weft::current_isa(), ", threads ", weft::get_num_threads());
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
            << "mode " << mode_name(weft::current_mode()) << ", " << describe_device() << '\n'
            << std::flush;
}

double accuracy(const Classifier& model, const Dataset& images) {
  const weft::NoGradGuard no_grad;
  const std::vector<Tensor> inputs = images.images().split(kTestBatchSize);
  const std::vector<Tensor> labels = images.targets().split(kTestBatchSize);
  int64_t correct = 0;
  for (size_t i = 0; i < inputs.size(); ++i) correct += (model(inputs[i]).argmax(1) == labels[i]).sum().item<int64_t>();
  return static_cast<double>(correct) / static_cast<double>(*images.size());
}

void print_summary(const std::function<float(const Tensor&)>& train_step, std::vector<weft::StepState> state,
                   int64_t samples, const Flags& flags) {
  const weft::Stats built = weft::stats();
  std::printf("built %" PRId64 " plans and %" PRId64 " kernels, in %.1f ms\n", built.plans_built,
              built.kernels_compiled, 1e3 * built.compile_seconds);
  std::fflush(stdout);
  if (!flags.compares) return;

  // Each step gets new images, as in training. The count is part of the state, so both modes see the same ones.
  const Tensor indices = weft::randint(samples, {kComparedBatches, std::min(flags.batch_size, samples)});
  int64_t steps = 0;
  state.emplace_back(steps);
  std::cout << '\n';
  weft::compare([&] { return train_step(indices[steps++ % kComparedBatches]); }, state);
}

void save_graph(const Flags& flags, weft::nn::Module& model, const Classifier& classify, const Dataset& images) {
  if (flags.graph.empty()) return;
  const weft::ModeGuard fused(weft::Mode::fused);
  const Tensor inputs = weft::named(images.images().slice(0, 0, flags.batch_size).clone(), "images");
  const Tensor labels = weft::named(images.targets().slice(0, 0, flags.batch_size).clone(), "labels");
  weft::eval({inputs, labels});
  model.zero_grad();
  const Tensor loss = weft::named(weft::nn::functional::cross_entropy(classify(inputs), labels), "loss");
  loss.backward();

  std::vector<Tensor> results{loss};
  for (const Tensor& parameter : model.parameters()) results.push_back(parameter.grad());
  weft::timed_graph(results).save(flags.graph);
  std::cout << "\nThe graph of one step is in " << std::filesystem::absolute(flags.graph).string() << '\n';
}

}  // namespace examples
