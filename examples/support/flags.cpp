#include "examples/support/flags.hpp"

#include "examples/support/command_line.hpp"

namespace examples {

int run(int argc, char** argv, void (*train)(const Flags&)) {
  Flags flags;
  return run(argc, argv, "Trains a classifier on Fashion-MNIST, then compares its step fused and eager.",
             {{"--data", &flags.data, "the folder of IDX files, gzipped or plain"},
              {"--device", &flags.device, "cpu, cuda or cuda:N"},
              {"--epochs", &flags.epochs, "passes over the training images"},
              {"--batch-size", &flags.batch_size, "images in a step"},
              {"--seed", &flags.seed, "for the initial weights and the shuffling", 0},
              {"--graph", &flags.graph, "saves the graph of one step, as .html, .svg, .dot, .json or .txt"},
              {"--no-comparison", &flags.compares, "only trains"}},
             [&] {
               const weft::DefaultDeviceGuard device(flags.device);
               train(flags);
             });
}

}  // namespace examples
