// The one interface to code that is not a generated loop nest or a matmul: sort, scan, scatter, compaction, a loop with
// a compiled body, and any kernel that the target offers for an op.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "jit/options.hpp"
#include "jit/schedule/schedule.hpp"
#include "kernels/journal.hpp"
#include "kernels/strided.hpp"
#include "trace/callee.hpp"

namespace weft::jit {

// One block of a kernel's work, on the CPU.
struct KernelBlock {
  IntArrayRef extents;  // The kernel's extents, with this block's row count as the first.
  int64_t first_row = 0;
  // The operands, and then the result. Each begins at the block's first row, and has a stride for each extent.
  std::span<const kernels::Strided> arrays;
  std::span<const int64_t> symbols;  // For value_at(), with the sizes that the kernel holds.
  const Options& options;
  std::byte* scratch = nullptr;         // The thread's own, of scratch_bytes().
  kernels::Journal* journal = nullptr;  // Set if the result is written over an input of the plan: see UpdateKernel.
};

class LibraryKernel : public trace::Callee {
 public:
  // Whether it takes operands with any strides. Otherwise they are row-major, as its result always is.
  virtual bool takes_strides() const { return false; }

  // Sets the kernel's extents, and its operands' strides over them. They begin as the arrays' own strides.
  // Rows along the first extent must be independent. The scheduler shares them among threads, and runs the pointwise
  // ops that follow as an epilogue on each block of rows. A kernel that cannot be cut has a first extent of 1.
  virtual void tile(Kernel& kernel) const = 0;
  // Why it cannot be cut, if it cannot.
  virtual FusionBlocker blocker() const { return FusionBlocker::none; }
  // Set if every row adds to the whole of the result, which has this many elements. The result then begins as zeros,
  // and is complete only after the launch. The kernel can still be fused with what computes its rows.
  virtual std::optional<Size> summed_elements() const { return std::nullopt; }
  // How the rows are combined there, if not by adding. The result then begins as that op's identity.
  virtual ScalarOp summing_op() const { return ScalarOp::add; }
  // Whether it must have a launch to itself, so that it can use the thread pool and allocate.
  virtual bool runs_alone() const { return false; }
  // The sizes that it reads when it runs, besides its extents and strides.
  virtual Shape sizes() const { return {}; }

  // The memory that run() needs besides its arrays.
  virtual int64_t scratch_bytes(std::span<const int64_t> /*symbols*/) const { return 0; }
  // Unless it is 0: how many rows a block needs to repay the work that every block repeats.
  virtual int64_t block_rows() const { return 0; }

  // The same kernel for a bfloat16, float16 or int8 array in place of this float32 operand, if it can widen one.
  virtual std::shared_ptr<const LibraryKernel> reading(size_t /*operand*/, ScalarType /*dtype*/) const {
    return nullptr;
  }
  // On a GPU: whether it can take all of its float32 arrays, and its result, as bfloat16 or as float16 instead.
  virtual bool takes_short_floats() const { return false; }
  // Set if it multiplies its first operand by a weight, its second, so that a quantized weight's scales can move out.
  struct WeightDims {
    int inputs = 0;   // The weight's dim that matches the last of the first operand, and is summed over.
    int outputs = 0;  // The one that matches the last of the result.
  };
  virtual std::optional<WeightDims> weight_dims() const { return std::nullopt; }

  // Costs for each point of the extents. The cycles decide how many threads are used.
  virtual double cycles_per_point(int64_t /*lanes*/) const { return 0; }
  virtual int64_t flops_per_point() const { return 0; }
  // What its rows set to zero, besides their work on those points.
  virtual Size cleared_elements() const { return 0; }

  // Lines for the text of the schedule, such as those of a loop's body.
  virtual std::string listing() const { return {}; }

  virtual void run(const KernelBlock& block) const = 0;
  // Replaces run() if an extent turns out to be 0, since the result may still have elements.
  virtual void run_if_empty(const KernelBlock& /*block*/) const {}
};

// For tile(): declares that any row may touch any of this operand's `elements`.
inline void touch_whole(Operand& operand, size_t extents, const Size& elements) {
  operand.access.strides = Shape(extents, 0);
  operand.indexed_extent = elements;
  operand.indexed_stride = 1;
}

}  // namespace weft::jit
