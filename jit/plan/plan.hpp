// A schedule made ready to run: a flat list of launches, in which every address is a base pointer plus an offset. A
// plan runs in phases. A new phase begins after each data-dependent size is computed, to allocate with that size.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "jit/backend.hpp"
#include "jit/ir/reduction.hpp"
#include "jit/options.hpp"
#include "jit/plan/layout.hpp"
#include "jit/plan/packed_weights.hpp"
#include "jit/schedule/library_kernel.hpp"
#include "kernels/matmul_indirect.hpp"

namespace weft::jit {

// The base pointers. These come first, then the inputs, the outputs, and those that phases add.
enum Base : uint8_t {
  kScratchBase,  // The running thread's own.
  kZeroBase,     // Always 0: for an iota, whose "address" is the index itself.
  kScalarBase,
  kSizeBase,
  kArenaBase,  // The running phase's own.
  kFixedBases,
};

// A base pointer plus the start of a slice, which is a scalar argument.
struct ShiftedBase {
  int32_t base = 0;
  int32_t from = 0;
  int32_t scalar = 0;
  Size bytes_per_index = 0;
};

// The address of a block's part of an array: base + slot + offset + first unit * per_unit + first column * per_column.
struct Anchor {
  int32_t base = kZeroBase;
  SlotId slot = kAtBase;
  Size offset = 0;
  Size per_unit = 0;
  Size per_column = 0;
};

struct LoopCall {
  struct Binding {
    Anchor anchor;
    Size row_stride = 0;
    Size column_stride = 0;
  };

  // A gather of whole rows from a large table, with one index for each of the kernel's rows. A block prefetches its
  // rows before the loop runs, so that their cache misses overlap.
  struct RowGather {
    int32_t index_port = 0;
    int32_t table_port = 0;
    Size index_stride = 0;  // These three are in bytes.
    Size row_stride = 0;
    int64_t row_bytes = 0;
  };

  KernelId kernel = kNone;
  std::shared_ptr<const RunnableLoop> loop;
  std::vector<RowGather> row_gathers;
  std::vector<Binding> ports;
  Shape extents;         // Outer loops..., rows, columns.
  int unit_dim = kNone;  // These two are the extents that blocks cut.
  int column_dim = kNone;
  Size rows_per_unit = 1;
  std::vector<Size> outer_strides;  // In bytes, by outer loop and then by port.
  Size skipped_unless_zero = 0;     // For a call that only writes the results of reducing empty rows.
  int64_t tile_columns = 0;         // If it is not 0, the loop is called on this many columns at a time.
};

// Its strides are in elements.
struct MatrixOperand {
  Anchor anchor;
  Size row_stride = 0;
  Size column_stride = 0;
};

struct MatmulCall {
  const kernels::Multiplier* multiplier = nullptr;
  int64_t element_bytes = 0;
  Size m = 0, n = 0, k = 0;
  MatrixOperand a{}, b{}, c{};
  std::optional<Anchor> packed_b{};
  Size spare_rows = 0;     // As in Kernel.
  int32_t weight = kNone;  // b's position in the plan's weights, if it is one.
  Shape batch{};           // Blocks cut the first batch dim, or m if there is none.
  std::vector<Size> batch_strides{};
  Size rows_per_unit = 1;
  bool is_tiled = false;
  std::shared_ptr<const IndirectOperand> indirect{};  // If set, the anchor of a is the same for every block.
  kernels::MatmulDtypes dtypes{};
  kernels::Isa isa{};

  kernels::ImplicitGemm indirect_at(std::span<const int64_t> symbols) const {
    const Ints extents = trace::values_at(indirect->extents, symbols);
    const Ints strides = trace::values_at(indirect->strides, symbols);
    return {*multiplier,
            isa,
            dtypes,
            {extents, strides, static_cast<size_t>(indirect->split.row_dims), indirect->split.is_transposed}};
  }

  // The matmul for a block of this many units and columns, with its data pointers unset.
  kernels::Matmul block(int64_t units, int64_t columns, std::span<const int64_t> symbols) const {
    const auto matrix = [&](const MatrixOperand& operand) {
      return kernels::Matrix{.row_stride = value_at(operand.row_stride, symbols),
                             .column_stride = value_at(operand.column_stride, symbols)};
    };
    return {.m = batch.empty() ? units * value_at(rows_per_unit, symbols) : value_at(m, symbols),
            .n = is_tiled ? columns : value_at(n, symbols),
            .k = value_at(k, symbols),
            .a = matrix(a),
            .b = matrix(b),
            .c = matrix(c),
            .b_is_packed = packed_b && value_at(spare_rows, symbols) >= 0};
  }
};

struct PackCall {
  const kernels::Multiplier* multiplier = nullptr;
  MatrixOperand source;
  Anchor packed;
  Size k = 0;
  Size n = 0;
  Size spare_rows = 0;
  int32_t weight = kNone;  // As in MatmulCall.
};

struct LibraryCall {
  std::shared_ptr<const LibraryKernel> library;
  Shape extents;
  Size rows_per_unit = 1;
  std::vector<Anchor> anchors{};  // These two are by array.
  std::vector<Shape> strides{};
  bool overwrites_input = false;
  int32_t sum = kNone;  // Its result's position in the group's `sums`, if it is one.
};

using Call = std::variant<LoopCall, MatmulCall, PackCall, LibraryCall>;

// A reduction that spans blocks. Each task accumulates partial results, which are combined after the launch.
struct DeferredReduction {
  KernelId kernel = kNone;
  Instruction instruction;
  Size count = 0;             // Of its results.
  int64_t fields = 1;         // As in Partials.
  SlotId partials = kAtBase;  // In scratch.
  ScalarType result_dtype = kFloat32;
  Anchor result{};
};

// The result of a library kernel that sums over its rows. The first task adds to the result itself, and each other task
// to a copy of its own, which is added after the launch.
struct PrivatizedSum {
  trace::ScalarOp op = trace::ScalarOp::add;  // A scatter may "sum" by mul, min or max.
  ScalarType dtype = kFloat32;
  Size bytes = 0;
  Anchor result{};
  SlotId copies = kAtBase;  // In the arena, one after another.
};

struct FusionGroupProgram {
  std::vector<Call> calls;
  std::vector<DeferredReduction> reductions;
  std::vector<PrivatizedSum> sums;
  std::vector<Temporary> scratch;  // In order of first use.
};

// One launch of the schedule.
struct LaunchProgram {
  std::vector<FusionGroupProgram> groups;
};

// An int64 at kSizeBase, for loops that compute with a size.
struct SizeWrite {
  int32_t element = 0;
  Size value = 0;
};

// The members are in the order that a run uses them.
struct Phase {
  std::vector<SymbolRead> symbol_reads;
  std::vector<SizeWrite> size_writes;
  std::vector<Allocation> allocations;  // Of what outlives the phase.
  std::vector<Temporary> arena;         // In order of first use.
  int32_t slot_count = 1;
  std::optional<Layout> layout;  // If it is the same on every run.
  std::vector<ShiftedBase> shifted_bases;
  size_t first_launch = 0;
  size_t end_launch = 0;

  std::vector<int32_t> releases;  // Of allocations, by their bases.
};

struct Plan {
  Options options;
  std::shared_ptr<const Schedule> schedule;  // Null unless a phase must be laid out on each run.
  int32_t output_count = 0;
  int32_t base_count = 0;
  int32_t symbol_count = 0;
  int32_t size_count = 0;
  size_t most_ports = 0;
  std::vector<LaunchProgram> launches;
  std::vector<Phase> phases;
  std::vector<Weight> weights;
  size_t invariant_launches = 0;  // In a for loop's body: the leading launches that only iteration 0 runs.
  int64_t call_count = 0;
};

}  // namespace weft::jit
