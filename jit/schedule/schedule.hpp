// What runs, in what order, on which threads. Three levels:
//   a kernel is one loop nest, matmul or library kernel;
//   a fusion group is a run of kernels that one block of rows passes through while it is in cache;
//   a launch is a set of independent fusion groups, run together. Threads meet only between launches.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "jit/ir/loop.hpp"
#include "jit/schedule/fusion_blocker.hpp"
#include "jit/schedule/terms.hpp"
#include "jit/target.hpp"

namespace weft::jit {

using KernelId = int32_t;

enum class Role : uint8_t { read, write, reduce, index };

// One array that a kernel touches. Its strides are over the kernel's extents.
struct Operand {
  Role role = Role::read;
  ScalarType dtype = kFloat32;
  BufferId buffer = kNone;
  Access access{};
  Size indexed_extent = 1;  // A gather or scatter adds index * indexed_stride, with index < indexed_extent.
  Size indexed_stride = 0;
  SmallVector<KernelId, 1> writers{};  // The kernels that write what it reads.

  bool writes() const { return role == Role::write || role == Role::reduce; }
};

enum class KernelKind : uint8_t {
  loop,
  // Extents (batch..., m, n, k); operands (a, b, c). A fourth is the unpacked b if packing may be skipped, or on a GPU
  // a bias.
  matmul,
  pack,     // Extents (panels, k, n); operands (b, packed b).
  library,  // LibraryKernel::tile() sets the extents. The operands are the arrays that it reads, then its result.
  join,     // Does nothing. Readers of a wide cat depend on it, and its one operand lists the real writers.
};

// Where the elements of an indirect matmul's left operand lie.
struct IndirectOperand {
  Shape extents;
  Shape strides;
  Indirection split;
};

// Blocks cut a kernel along its first extent, which every kernel has.
struct Kernel {
  KernelKind kind = KernelKind::loop;
  Shape extents{};
  std::vector<Operand> operands{};
  std::vector<Instruction> body{};  // Of a loop. A port is an operand's position, and every reduction is `reduce`.
  int vector_dim = 0;               // Of a loop.
  std::shared_ptr<const LibraryKernel> library{};
  // Set for an implicit GEMM. The strides of operand a are then those that a stored im2col matrix would have.
  std::shared_ptr<const IndirectOperand> indirect{};
  bool b_is_packed = false;
  bool is_tiled = false;  // A matmul that is cut along n as well as m, so it cannot be fused with a producer.
  Size spare_rows = 0;    // For a pack and its matmuls: m minus the rows that repay packing. If < 0, it is skipped.

  bool has_symbols = false;
  SmallVector<BufferId, 1> size_sources{};  // The outputs that hold its data-dependent sizes.

  // For an UpdateKernel that writes over its base: the kernels that must have read the base first.
  std::vector<KernelId> earlier_readers{};
  bool overwrites_input = false;
  // These two are for dumps.
  std::vector<trace::NodeId> nodes{};  // Those that it computes or stores.
  FusionBlocker blocker = FusionBlocker::none;

  bool is_indirect(const Operand& operand) const { return indirect && &operand == operands.data(); }
};

// Each kernel's first extent is divided into `units` equal parts: a unit is usually one row. Unit u of a kernel depends
// only on unit u of the kernels before it, so blocks of units are independent. A task is a run of blocks on one thread.
struct FusionGroup {
  std::vector<KernelId> kernels{};
  Size units = 1;
  // If the first kernel is a tiled matmul, the rest are tiled matmuls or epilogues, and blocks cut the columns too.
  Size columns = 1;

  // A fusion group with symbolic extents is cut on each run. Its block sizes are then this symbol and the next.
  int32_t block_symbol = kNone;
  Size block_units = 1;
  Size block_columns = 1;
  int64_t tasks = 1;  // This and `cycles` are estimated from the size hints.
  double cycles = 0;

  bool is_cut_at_run_time() const { return block_symbol != kNone; }
  bool may_cut_rows() const { return block_units != units; }
  bool may_cut_columns() const { return block_columns != columns; }
};

struct Launch {
  std::vector<FusionGroup> groups;
  int threads = 1;                    // Estimated from the size hints.
  bool may_overwrite_inputs = false;  // Such launches come last.
};

// An output that is written over an input.
struct Reuse {
  BufferId output = kNone;
  BufferId input = kNone;
};

struct Schedule {
  Target target;  // On a GPU, blocks, vectors and threads are chosen later, by jit/cuda.
  std::vector<Buffer> buffers;
  std::vector<SymbolSource> symbols;
  int32_t block_symbols = 0;    // They are numbered after the graph's own.
  std::vector<Kernel> kernels;  // Writers come before their readers.
  std::vector<Launch> launches;
  std::vector<Reuse> reuses;
};

// "loop", "matmul", "pack", "join", or the name of the library kernel.
std::string kind_name(const Kernel& kernel);

std::string to_text(const Schedule& schedule);
std::string buffer_name(const Schedule& schedule, BufferId id);
// Of a loop, in order: "mul reduce_add".
std::string ops_of(const Kernel& kernel);

}  // namespace weft::jit
