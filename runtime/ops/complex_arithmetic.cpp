#include "runtime/ops/complex_arithmetic.hpp"

#include <array>

#include "autograd/rules.hpp"

namespace weft::runtime {
namespace {

using autograd::Traced;
using trace::ScalarOp;

// Each part keeps a last dim of size 1.
std::array<Traced, 2> parts_of(const Traced& number) {
  const Traced pairs = as_pairs(number);
  return {piece(pairs, {.dim = number.rank(), .start = 0, .length = 1}),
          piece(pairs, {.dim = number.rank(), .start = 1, .length = 1})};
}

Traced from_parts(const Traced& real, const Traced& imag) {
  return as_complex(autograd::cat(std::array{real, imag}, real.rank() - 1));
}

}  // namespace

Traced product(const Traced& a, const Traced& b) {
  if (!isComplexType(a.dtype())) return a * b;
  const auto [a_real, a_imag] = parts_of(a);
  const auto [b_real, b_imag] = parts_of(b);
  Traced result = from_parts((a_real * b_real) - (a_imag * b_imag), (a_real * b_imag) + (a_imag * b_real));
  if (is_number(a) || is_number(b)) keep_saved_constants(result, is_number(a) ? b : a);
  return result;
}

// Above and below are multiplied by the divisor's conjugate, scaled down so that no square overflows.
Traced quotient(const Traced& a, const Traced& b) {
  if (!isComplexType(a.dtype())) return a / b;
  const auto [a_real, a_imag] = parts_of(a);
  const auto [b_real, b_imag] = parts_of(b);
  const Traced scale = pointwise(ScalarOp::max, pointwise(ScalarOp::abs, b_real.detached()),
                                 pointwise(ScalarOp::abs, b_imag.detached()));
  const Traced real = b_real / scale;
  const Traced imag = b_imag / scale;
  const Traced below = (b_real * real) + (b_imag * imag);
  Traced result = from_parts(((a_real * real) + (a_imag * imag)) / below, ((a_imag * real) - (a_real * imag)) / below);
  if (is_number(b)) keep_saved_constants(result, a);
  return result;
}

Traced compared(ScalarOp op, const Traced& a, const Traced& b) {
  if (!isComplexType(a.dtype())) return pointwise(op, a, b);
  const auto [a_real, a_imag] = parts_of(a.detached());
  const auto [b_real, b_imag] = parts_of(b.detached());
  const Traced differs = (a_real != b_real) | (a_imag != b_imag);
  return reshape(op == ScalarOp::ne ? differs : ~differs,
                 trace::ShapeRef(differs.shape()).slice(0, differs.rank() - 1));
}

}  // namespace weft::runtime
