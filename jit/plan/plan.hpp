// A schedule made ready to run: a flat launch list, in which every address is a base pointer plus a known offset.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "jit/backend.hpp"
#include "jit/ir/reduction.hpp"
#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// The base pointers. These come first, then the inputs, the outputs, and the shifted bases.
enum Base : uint8_t {
  kScratchBase,  // The running thread's own.
  kZeroBase,     // For positions, which are not addresses.
  kScalarBase,
  kArenaBase,
  kFixedBases,
};

// A base, moved by a slice's start.
struct ShiftedBase {
  int32_t base = 0;
  int32_t scalar = 0;
  int64_t bytes_per_index = 0;
};

// Where a block's part of an array begins, in bytes.
struct Anchor {
  int32_t base = kZeroBase;
  int64_t offset = 0;
  int64_t per_unit = 0;
  int64_t per_column = 0;
};

struct LoopCall {
  struct Binding {
    Anchor anchor;
    int64_t row_stride = 0;
    int64_t column_stride = 0;
  };

  StageId stage = kNone;
  std::shared_ptr<const RunnableLoop> loop;
  std::vector<Binding> ports;
  Shape extents;         // Outer loops..., rows, columns.
  int unit_dim = kNone;  // These two are the extents that blocks cut.
  int column_dim = kNone;
  int64_t rows_per_unit = 1;
  std::vector<int64_t> outer_strides;  // In bytes, by outer loop and then by port.
};

struct ProductCall {
  const kernels::Multiplier* multiplier = nullptr;
  kernels::Product product;  // Without its data.
  std::array<Anchor, 3> anchors;
  Shape batch;  // If there is one, units cut its first dim, and otherwise m.
  std::vector<int64_t> batch_strides;
  int64_t rows_per_unit = 1;
  bool is_tiled = false;
};

struct PackCall {
  const kernels::Multiplier* multiplier = nullptr;
  kernels::Matrix source;  // Without its data.
  int64_t k = 0;
  int64_t n = 0;
  std::array<Anchor, 2> anchors;
};

struct RoutineCall {
  kernels::Routine routine = kernels::Routine::scatter_add;
  ScalarType dtype = kFloat32;
  Shape extents;
  std::array<Anchor, 3> anchors;
  std::array<Shape, 3> strides;
  int64_t indexed_stride = 0;
  int64_t rows_per_unit = 1;
  int64_t cleared_bytes = 0;  // Of a scatter's target.
};

using Call = std::variant<LoopCall, ProductCall, PackCall, RoutineCall>;

// A reduction that each task does its own part of.
struct DeferredReduction {
  Partials partials;
  int64_t scratch_offset = 0;
  int64_t blocks_per_fold = 1;
  int64_t totals_offset = 0;  // In the arena. Each task's totals follow the last's.
  int64_t totals_stride = 0;
  ScalarType result_dtype = kFloat32;
  Anchor result{};
};

struct StrandProgram {
  Strand cuts;
  std::vector<Call> calls;
  std::vector<DeferredReduction> reductions;
  int64_t product_scratch_offset = 0;
};

struct Task {
  int32_t strand = 0;
  int32_t index = 0;  // Within the strand.
};

struct Launch {
  std::vector<StrandProgram> strands;
  std::vector<Task> tasks;
  int threads = 1;
};

struct PlanOutput {
  int64_t bytes = 0;
  int32_t reused_input = kNone;
};

struct Plan {
  int32_t input_count = 0;
  std::vector<PlanOutput> outputs;  // The witnesses come last.
  int32_t witness_count = 0;
  std::vector<ShiftedBase> shifted_bases;
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.
  int threads = 1;
  size_t most_ports = 0;
  std::vector<Launch> launches;
  int64_t call_count = 0;
  size_t launches_before_checks = 0;  // The rest may write over inputs.
  int64_t interpreted_launches = 0;
};

}  // namespace weft::jit
