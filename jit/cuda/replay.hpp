// Runs a repeated list of commands as CUDA graphs. weft's device kernels read addresses and scalars from the table, so
// capturing them is always valid. A captured cuBLAS call has its addresses baked in, so a matmul whose addresses keep
// changing is issued directly, between two graphs.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "jit/cuda/layout.hpp"

namespace weft::jit::cuda {

using Matrices = std::array<kernels::cuda::Address, 3>;

// Where a call's a, b and c are on one run.
Matrices matrices_of(const GemmCall& call, std::span<const int64_t> words);

// Serves one layout, whose table must stay at one address.
class Replay {
 public:
  using Issue = std::function<void(const Command&)>;

  // Whether this run will use graphs. Call it once for each run, and then run() if it is true.
  bool prepare(std::span<const Command> commands, std::span<const int64_t> words, bool allows_tf32);
  void run(kernels::cuda::Stream& stream, std::span<const Command> commands, const Issue& issue);

 private:
  struct GemmState {
    Matrices matrices{};
    int64_t steady_runs = 0;
    bool is_left_out = false;
  };

  struct Segment {
    size_t first = 0;
    size_t end = 0;
    kernels::cuda::Graph graph;  // Null if its commands are issued one by one.
  };

  static bool stays_valid(GemmState& gemm, const Matrices& matrices);
  void capture(kernels::cuda::Stream& stream, std::span<const Command> commands, const Issue& issue);

  std::vector<GemmState> gemms_;  // By command.
  std::vector<Segment> segments_;
  int64_t valid_runs_ = 0;
  bool allows_tf32_ = false;
};

}  // namespace weft::jit::cuda
