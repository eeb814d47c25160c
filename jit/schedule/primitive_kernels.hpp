// The library kernels that run scatters, sorts, scans and compactions.
#pragma once

#include "jit/schedule/library_kernel.hpp"
#include "kernels/routines.hpp"

namespace weft::jit {

// Every target tiles these in the same way. On a GPU, jit/cuda runs them by their op.
class PrimitiveKernel : public LibraryKernel {
 public:
  explicit PrimitiveKernel(const trace::Op& op) : op_(op) {}

  std::string name() const override { return std::string(info(op_.primitive).name); }
  const trace::Op& op() const { return op_; }

 private:
  trace::Op op_;
};

// `kernel.library` must be a PrimitiveKernel.
inline const trace::Op& op_of(const Kernel& kernel) {
  return dynamic_cast<const PrimitiveKernel&>(*kernel.library).op();
}

// Of a scatter_add or a scatter_reduce.
inline ScalarOp combiner_of(const trace::Op& op) {
  return is_any_of(op.primitive, Primitive::scatter_add, Primitive::cumsum) ? ScalarOp::add : op.scalar_op;
}

kernels::Combiner kernel_combiner(ScalarOp op);

// Sets the result of a scatter by `op` to what it is before any value arrives.
void clear_totals(ScalarOp op, ScalarType dtype, int64_t count, std::byte* totals);

// Turns each sort, scan and compaction into a `library` node, and on the CPU each scatter too.
void assign_primitive_kernels(trace::Graph& graph, const Target& target);

// Whether a scatter has so many more values than results that they are better computed a block at a time than stored.
bool is_long_scatter(ShapeRef values, ShapeRef result, const Target& target);

}  // namespace weft::jit
