// A scatter on the CPU that touches only the elements that its index names.
#include "jit/schedule/primitive_kernels.hpp"
#include "jit/schedule/update_kernel.hpp"
#include "ops/kernels/registry.hpp"
#include "runtime/tensor/arguments.hpp"

namespace weft::ops {
namespace {

// The decomposition reduces the values alone, which fuses with what computes them, and then combines the base.
bool is_better_reduced_apart(const Scatter& op, const Call& call) {
  if (op.combiner() == Combiner::replace) return false;
  const ScalarType dtype = call[0].dtype();
  const int64_t base = size_hint(trace::numel(call[0].shape()));
  const int64_t values = size_hint(trace::numel(call[1].shape()));
  // It also sums 16-bit floats in float32. That is worth a pass over the base, unless few of them are summed.
  if (op.combiner() == Combiner::add && isFloatingType(dtype) && runtime::compute_dtype(dtype) != dtype &&
      values > base / call.target().fusion.journal_cost)
    return true;
  return values >= base && (op.dim() > 0 || jit::is_long_scatter(call[1].shape(), call[0].shape(), call.target()));
}

}  // namespace

Variables scatter_in_place(const Scatter& op, const Call& call) {
  const ScalarType dtype = call[0].dtype();
  if (call.target().is_cuda() || is_better_reduced_apart(op, call)) return {};
  const auto kernel = std::make_shared<jit::ScatterKernel>(trace::ValueType{.dtype = dtype, .shape = call[0].shape()},
                                                           call[1].shape(), op.dim(), op.combiner());
  return {Variable(trace::call_node(trace::Primitive::library, kernel,
                                    {call[0].value, call[1].value, expand(call[2], call[1].shape()).value},
                                    {.dtype = dtype, .shape = call[0].shape()}))};
}

}  // namespace weft::ops
