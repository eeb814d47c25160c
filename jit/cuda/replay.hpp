// Runs a repeated list of commands as CUDA graphs. weft's device kernels read addresses and scalars from the table, so
// capturing them is always valid. A captured library call has its addresses baked in, so one whose addresses keep
// changing is issued directly, between two graphs.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "jit/cuda/layout.hpp"

namespace weft::jit::cuda {

using Arrays = SmallVector<kernels::cuda::Address, 4>;

// Where a call's arrays are on one run.
Arrays arrays_of(const LibraryLaunch& call, std::span<const int64_t> words);

// Serves one layout, whose table must stay at one address.
class Replay {
 public:
  using Issue = std::function<void(const Command&)>;

  // Whether this run will use graphs. Call it once for each run, and then run() if it is true.
  bool prepare(std::span<const Command> commands, std::span<const int64_t> words, bool allows_tf32);
  void run(kernels::cuda::Stream& stream, std::span<const Command> commands, const Issue& issue);

 private:
  struct CallState {
    Arrays arrays{};
    int64_t steady_runs = 0;
    bool is_left_out = false;
  };

  struct Segment {
    size_t first = 0;
    size_t end = 0;
    kernels::cuda::Graph graph;  // Null if its commands are issued one by one.
  };

  static bool stays_valid(CallState& call, const Arrays& arrays);
  void capture(kernels::cuda::Stream& stream, std::span<const Command> commands, const Issue& issue);

  std::vector<CallState> calls_;  // By command.
  std::vector<Segment> segments_;
  int64_t valid_runs_ = 0;
  bool allows_tf32_ = false;
};

}  // namespace weft::jit::cuda
