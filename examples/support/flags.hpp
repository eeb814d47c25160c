// The command line that the Fashion-MNIST examples share.
#pragma once

#include <cstdint>
#include <string>
#include <weft/device.hpp>

namespace examples {

struct Flags {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string graph;
  weft::Device device = weft::kCPU;
  int64_t epochs = 3;
  int64_t batch_size = 128;
  int64_t seed = 1;
  bool compares = true;
};

/// Calls `train` with the flags given, and with their device as the default, so that the data and the model are made
/// there. Returns the exit status: 1 if it throws, and 2 if the flags are wrong.
int run(int argc, char** argv, void (*train)(const Flags&));

}  // namespace examples
