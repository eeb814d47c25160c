// What runs, in what order, on which threads. Three levels:
//   a stage is one loop, product or library call;
//   a strand is a run of stages that one block of rows passes through while it is in cache;
//   a kernel is a set of independent strands, launched together. Threads meet only between kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jit/ir/loop.hpp"
#include "jit/schedule/terms.hpp"

namespace weft::jit {

using StageId = int32_t;

enum class Role : uint8_t { read, write, reduce, index };

// One array that a stage touches. Its strides are over the stage's extents.
struct Operand {
  Role role = Role::read;
  ScalarType dtype = kFloat32;
  BufferId buffer = kNone;
  Access access{};
  int64_t indexed_extent = 1;  // As in Term.
  int64_t indexed_stride = 0;
  SmallVector<StageId, 1> writers{};  // Of what it reads.

  bool writes() const { return role == Role::write || role == Role::reduce; }
};

enum class StageKind : uint8_t {
  loop,
  matmul,   // Extents (batch..., m, n, k); operands (a, b, c).
  pack,     // Extents (panels, k, n); operands (b, packed b).
  routine,  // Operands as the routine takes them. A scatter has a first extent of 1, since indices may collide.
  join,     // Does nothing. Its one operand lists the writers that it stands for.
};

// Blocks cut a stage along its first extent, which every stage has.
struct Stage {
  StageKind kind = StageKind::loop;
  Shape extents{};
  std::vector<Operand> operands{};
  std::vector<Instruction> body{};  // Of a loop. A port is an operand's position, and every reduction is `reduce`.
  int vector_dim = 0;               // Of a loop.
  kernels::Routine routine = kernels::Routine::scatter_add;
  bool b_is_packed = false;
  bool is_tiled = false;  // A product that is cut along n as well as m, so it follows nothing in its strand.
};

// Each stage's first extent is a multiple of `units`. One unit of a stage depends only on that same unit of the
// stages before it, so blocks of units are independent. A task is a run of blocks, on one thread.
struct Strand {
  std::vector<StageId> stages{};
  int64_t units = 1;
  int64_t block_units = 1;
  // If the first stage is a tiled product, the rest are more of those, or epilogues, and blocks cut the columns too.
  int64_t columns = 1;
  int64_t block_columns = 1;
  int64_t tasks = 1;

  int64_t row_blocks() const { return (units + block_units - 1) / block_units; }
  int64_t column_blocks() const { return (columns + block_columns - 1) / block_columns; }
  int64_t blocks() const { return row_blocks() * column_blocks(); }
};

struct Kernel {
  std::vector<Strand> strands;
  int threads = 1;
  bool waits_for_checks = false;  // It may write over an input. Such kernels come last.
};

// An output that is written over an input.
struct Reuse {
  BufferId output = kNone;
  BufferId input = kNone;
};

struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;  // Writers come before their readers.
  std::vector<Kernel> kernels;
  std::vector<Reuse> reuses;
};

std::string to_text(const Schedule& schedule);

}  // namespace weft::jit
