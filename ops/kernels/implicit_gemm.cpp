// Convolution as an implicit GEMM, on the CPU. The matmul kernel reads the padded images through tables of offsets, so
// the im2col matrix is never stored.
#include "ops/kernels/registry.hpp"

namespace weft::ops {
namespace {

bool suits_implicit_gemm(const ConvolutionGeometry& geometry, const Call& call) {
  const jit::Target& target = call.target();
  return !target.is_cuda() && target.uses(jit::Pass::windows) && isFloatingType(call[0].dtype()) &&
         !geometry.is_pointwise() && !geometry.has_narrow_groups(target);
}

Variable multiply_implicitly(const Variable& patches, bool is_transposed, const Variable& matrix) {
  return Variable(trace::indirect_matmul(patches.value, /*row_dims=*/3, is_transposed, matrix.value));
}

}  // namespace

Variables implicit_gemm(const Convolution& op, const Call& call) {
  if (!suits_implicit_gemm(op.geometry(), call)) return {};
  return {op.geometry().outputs_by(multiply_implicitly, call[0], call[1])};
}

Variables implicit_gemm(const FilterGradient& op, const Call& call) {
  if (!suits_implicit_gemm(op.geometry(), call)) return {};
  return {op.geometry().filters_by(multiply_implicitly, call[0], call[1])};
}

}  // namespace weft::ops
