// Trains a classifier of clothes on several processes, each with its own part of every batch.
//   mpirun -np 2 fashion_parallel --checkpoint run.safetensors
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <weft/distributed.hpp>
#include <weft/weft.hpp>

#include "examples/support/command_line.hpp"
#include "examples/support/report.hpp"

namespace {

namespace distributed = weft::distributed;
namespace nn = weft::nn;
using weft::Tensor;
using weft::data::datasets::MNIST;

struct Flags {
  std::string data = examples::Flags().data;
  std::string checkpoint;
  int64_t epochs = 3;
  int64_t batch_size = 128;
};

void train(const Flags& flags) {
  const int ranks = distributed::world_size();
  WEFT_CHECK(flags.batch_size % ranks == 0, "--batch-size must be a multiple of the ", ranks, " ranks");
  const MNIST train_set(flags.data, MNIST::Mode::kTrain);
  const MNIST test_set(flags.data, MNIST::Mode::kTest);

  weft::manual_seed(1);
  nn::Sequential model(nn::Flatten(), nn::Linear(28 * 28, 256), nn::ReLU(), nn::Linear(256, 10));
  weft::optim::Adam optimizer(model->parameters(), 1e-3);
  int64_t epoch = 0;
  weft::Checkpoint run;
  run.add("model", model).add("optimizer", optimizer).add("epoch", epoch);
  if (std::filesystem::exists(flags.checkpoint)) weft::load(run, flags.checkpoint);

  const distributed::DataParallel parallel(*model);
  distributed::Sampler sampler(*train_set.size());
  sampler.set_epoch(epoch);
  const auto loader = weft::data::make_data_loader(MNIST(train_set).map(weft::data::transforms::Stack<>()), sampler,
                                                   flags.batch_size / ranks);
  while (epoch < flags.epochs) {
    double loss_sum = 0;
    double batches = 0;
    for (const auto& [images, labels] : *loader) {
      optimizer.zero_grad();
      const Tensor loss = nn::functional::cross_entropy(model(images), labels);
      loss.backward();
      parallel.average_gradients();
      optimizer.step();
      loss_sum += loss.item<double>();
      ++batches;
    }
    ++epoch;
    // Every rank makes the call, though only one reads its result.
    const Tensor mean_loss = all_reduce(weft::tensor(loss_sum / batches), distributed::Reduce::mean);
    if (distributed::rank() == 0) {
      const double accuracy = examples::accuracy([&](const Tensor& images) { return model(images); }, test_set);
      std::printf("epoch %" PRId64 "  loss %.4f  test accuracy %.2f%%\n", epoch, mean_loss.item<double>(),
                  100 * accuracy);
      std::fflush(stdout);
    }
    if (!flags.checkpoint.empty()) distributed::save(run, flags.checkpoint);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  return examples::run(argc, argv, "Trains a classifier on Fashion-MNIST, on every process that mpirun starts.",
                       {{"--data", &flags.data, "the folder of IDX files, gzipped or plain"},
                        {"--checkpoint", &flags.checkpoint, "a file to save to after each epoch, and to resume from"},
                        {"--epochs", &flags.epochs, "passes over the training images"},
                        {"--batch-size", &flags.batch_size, "images in a step, on all the ranks together"}},
                       [&] { train(flags); });
}
