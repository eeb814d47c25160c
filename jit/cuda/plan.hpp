// A schedule made ready for a CUDA device. Each of the schedule's kernels is a round of batches, and a batch is like
// work that one CUDA kernel does from a table, however many pieces it has.
#pragma once

#include <memory>
#include <vector>

#include "jit/cuda/kernel_source.hpp"
#include "jit/cuda/loop_form.hpp"
#include "jit/options.hpp"

namespace weft::jit::cuda {

using KernelId = int32_t;

// The addresses that a run supplies. These come first, then the inputs, the outputs, and the temporaries' places.
enum Base : uint8_t { kArenaBase, kCounterBase, kTableBase, kFixedBases };

struct LoopJob {
  const Stage* stage = nullptr;
  LoopForm form;
  int32_t form_number = 0;  // Within its kernel.
};

struct StrandJob {
  Size units = 1;
  std::vector<LoopJob> loops;
};

// It has either strands of loops, or other stages of one kind.
struct Batch {
  KernelId kernel = 0;
  std::vector<StrandJob> strands{};
  std::vector<const Stage*> stages{};
};

struct Round {
  std::vector<Batch> batches;
  bool follows_count = false;  // The round before it finishes a size.
};

// Memory that is taken as one: an output, a temporary, or ragged temporaries that lie end to end. Pieces of one tensor
// add up to it, so together they have a bound that is as small as each one's own.
struct Place {
  int32_t base = 0;
  Size bytes = 0;
  int32_t first_round = 0;
  int32_t last_round = 0;
  bool is_output = false;
  int32_t reused_input = kNone;
};

struct Home {
  int32_t base = kNone;
  Size offset = 0;  // In bytes.
};

// A symbol that the host is not given. It is this int64 at a base, once the rounds before `round` have run.
struct DeviceSymbol {
  int32_t symbol = 0;
  int32_t base = 0;
  int64_t element = 0;
  int32_t round = 0;
};

struct Plan {
  Options options;
  std::shared_ptr<const Schedule> schedule;
  std::vector<KernelSource> kernels;
  KernelId sizes_kernel = kNone;
  std::vector<Round> rounds;
  std::vector<Place> places;  // In order of their first rounds.
  std::vector<Home> homes;    // By buffer.
  std::vector<DeviceSymbol> device_symbols;
  int32_t first_output_base = 0;
  int32_t output_count = 0;
  int32_t base_count = 0;

  // Whether some of its sizes are arguments.
  bool takes_sizes() const { return device_symbols.size() < schedule->symbols.size(); }
};

// It needs no device.
Plan build_plan(std::shared_ptr<const Schedule> schedule, int32_t input_count, const Options& options);

}  // namespace weft::jit::cuda
