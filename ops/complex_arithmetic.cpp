#include "ops/complex_arithmetic.hpp"

#include <array>

#include "autograd/vjp.hpp"

namespace weft::runtime {
namespace {

using ad::Variable;
using trace::ScalarOp;

// Each part keeps a last dim of size 1.
std::array<Variable, 2> parts_of(const Variable& number) {
  const Variable pairs = as_pairs(number);
  return {piece(pairs, {.dim = number.rank(), .start = 0, .length = 1}),
          piece(pairs, {.dim = number.rank(), .start = 1, .length = 1})};
}

Variable from_parts(const Variable& real, const Variable& imag) {
  return as_complex(ad::cat(std::array{real, imag}, real.rank() - 1));
}

}  // namespace

Variable product(const Variable& a, const Variable& b) {
  if (!isComplexType(a.dtype())) return a * b;
  const auto [a_real, a_imag] = parts_of(a);
  const auto [b_real, b_imag] = parts_of(b);
  Variable result = from_parts((a_real * b_real) - (a_imag * b_imag), (a_real * b_imag) + (a_imag * b_real));
  if (is_number(a) || is_number(b)) keep_saved_constants(result, is_number(a) ? b : a);
  return result;
}

// Multiplies numerator and denominator by the divisor's conjugate, scaled down so that no square overflows.
Variable quotient(const Variable& a, const Variable& b) {
  if (!isComplexType(a.dtype())) return a / b;
  const auto [a_real, a_imag] = parts_of(a);
  const auto [b_real, b_imag] = parts_of(b);
  const Variable scale = pointwise(ScalarOp::max, pointwise(ScalarOp::abs, b_real.detached()),
                                   pointwise(ScalarOp::abs, b_imag.detached()));
  const Variable real = b_real / scale;
  const Variable imag = b_imag / scale;
  const Variable below = (b_real * real) + (b_imag * imag);
  Variable result =
      from_parts(((a_real * real) + (a_imag * imag)) / below, ((a_imag * real) - (a_real * imag)) / below);
  if (is_number(b)) keep_saved_constants(result, a);
  return result;
}

Variable compared(ScalarOp op, const Variable& a, const Variable& b) {
  if (!isComplexType(a.dtype())) return pointwise(op, a, b);
  const auto [a_real, a_imag] = parts_of(a.detached());
  const auto [b_real, b_imag] = parts_of(b.detached());
  const Variable differs = (a_real != b_real) | (a_imag != b_imag);
  return reshape(op == ScalarOp::ne ? differs : ~differs,
                 trace::ShapeRef(differs.shape()).slice(0, differs.rank() - 1));
}

}  // namespace weft::runtime
