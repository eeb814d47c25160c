// What a loop's CUDA source is specialized on. For most loops that includes no address, size or stride, so similar
// pieces and changing sizes share their code. A large loop of static sizes has them as constants instead.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace weft::jit::cuda {

struct Plan;

// The kind of stride along each dim. Ports with equal strides share a walk, so their offset is computed once.
using Walk = SmallVector<Step, 4>;

struct PortForm {
  int32_t walk = kNone;       // kNone if the port's word is its value, as a scalar's is.
  bool is_vector = false;     // A thread's lanes are adjacent and aligned, so they move together.
  bool is_read_only = false;  // Nothing in the launch writes it.
};

// A loop's words are its rows per unit, then `sizes` unless it is specialized, then one for each port, and then a
// Team's if it reduces.
struct LoopForm {
  std::vector<Walk> walks{};
  std::vector<PortForm> ports{};
  Shape sizes{};  // The extents, and then each walk's strides where its step is `strided`.
  trace::DimSet reduced_dims = 0;
  int reductions = 0;
  int lanes = 1;          // Each thread takes this many adjacent elements of the last dim at a time.
  bool has_tail = false;  // A row may end within a thread's lanes.
  // Some array is dense along this dim, and not the last, so each warp takes a patch of both.
  int transposed_dim = kNone;
  std::vector<bool> varies_by_lane{};  // By instruction.
  bool is_in_chain = false;            // Its fusion group has other loops, so one block does all of its own rows.
  // Its sizes but the first are in the source, so that it divides by constants, and indexes with 32 bits.
  bool is_specialized = false;

  bool is_reduced(int dim) const { return trace::contains(reduced_dims, dim); }
};

struct LoopJob {
  const Kernel* kernel = nullptr;
  LoopForm form;
  int32_t form_number = 0;  // Within its device kernel.

  bool reduces_rows() const { return form.is_reduced(trace::rank(kernel->extents) - 1); }
};

struct FusionGroupJob {
  Size units = 1;
  std::vector<LoopJob> loops;

  Size rows_per_unit(const Kernel& loop) const { return divide(loop.extents[0], units).quotient; }
};

// Whether the fusion group has static sizes, and is large enough to repay code of its own.
bool is_worth_specializing(const Schedule& schedule, const FusionGroup& group);

// Each kernel's reductions must all be over the same dims.
FusionGroupJob job_for(const Plan& plan, const FusionGroup& group, bool is_specialized);

}  // namespace weft::jit::cuda
