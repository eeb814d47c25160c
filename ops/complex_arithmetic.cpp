#include "ops/complex_arithmetic.hpp"

#include <array>
#include <limits>

#include "autograd/vjp.hpp"

namespace weft::runtime {
namespace {

using ad::Variable;
using trace::ScalarOp;

std::array<Variable, 2> parts_of(const Variable& number) {
  const Variable pairs = as_pairs(number);
  const auto part = [&](int64_t which) {
    return reshape(piece(pairs, {.dim = number.rank(), .start = which, .length = 1}), number.shape());
  };
  return {part(0), part(1)};
}

Variable from_parts(const Variable& real, const Variable& imag) {
  trace::Shape column = real.shape();
  column.push_back(1);
  return as_complex(ad::cat(std::array{reshape(real, column), reshape(imag, column)}, real.rank()));
}

Variable absolute(const Variable& x) { return pointwise(ScalarOp::abs, x); }

// As in PyTorch, the gradient at 0 is 0.
constexpr ad::Vjp kMagnitude{.saved = {.operands = 1},
                             .apply = [](const ad::VjpContext& at) -> ad::Gradients {
                               const auto [real, imag] = parts_of(direction(at.saved[0]));
                               return from_parts(at.gradient * real, at.gradient * imag);
                             },
                             .name = "AbsBackward0"};

// That of a holomorphic function is the conjugate of its derivative.
constexpr ad::Vjp kRoot{.saved = {.operands = 0, .result = true},
                        .apply = [](const ad::VjpContext& at) -> ad::Gradients {
                          return quotient(at.gradient, conjugate(at.result + at.result));
                        },
                        .name = "SqrtBackward0"};
constexpr ad::Vjp kLogarithm{
    .saved = {.operands = 1},
    .apply = [](const ad::VjpContext& at) -> ad::Gradients { return quotient(at.gradient, conjugate(at.saved[0])); },
    .name = "LogBackward0"};

// The larger part comes from a sum that cannot cancel, and the smaller one from their product.
Variable principal_root(const Variable& z) {
  const auto [x, y] = parts_of(z);
  const Variable larger = pointwise(ScalarOp::sqrt, (absolute(x) * 0.5) + (magnitude(z) * 0.5));
  const Variable smaller = zero_where(larger == zero_like(x), y / (larger * 2));
  const Variable is_left = x < zero_like(x);
  const Variable is_below = (y < zero_like(y)) | (1 / y < zero_like(y));
  return from_parts(select(is_left, absolute(smaller), larger),
                    select(is_left, select(is_below, -larger, larger), smaller));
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

Variable matrix_product(const Variable& a, const Variable& b) {
  if (!isComplexType(a.dtype())) return matmul(a, b);
  const auto [a_real, a_imag] = parts_of(a);
  const auto [b_real, b_imag] = parts_of(b);
  return from_parts(matmul(a_real, b_real) - matmul(a_imag, b_imag), matmul(a_real, b_imag) + matmul(a_imag, b_real));
}

Variable conjugate(const Variable& z) {
  const auto [real, imag] = parts_of(z);
  return from_parts(real, -imag);
}

Variable magnitude(const Variable& z) {
  const auto [real, imag] = parts_of(z.detached());
  return with_vjp(kMagnitude, hypotenuse(real, imag), z);
}

Variable direction(const Variable& z) {
  const auto [real, imag] = parts_of(z);
  const Variable length = magnitude(z);
  const Variable is_zero = length == zero_like(length);
  const Variable divisor = select(is_zero, ad::constant(length.dtype(), 1), length);
  return from_parts(zero_where(is_zero, real / divisor), zero_where(is_zero, imag / divisor));
}

Variable complex_function(ScalarOp op, const Variable& z) {
  if (op == ScalarOp::sqrt) return with_vjp(kRoot, principal_root(z.detached()), z);
  const auto [x, y] = parts_of(z);
  if (op == ScalarOp::log) {
    return with_vjp(
        kLogarithm,
        from_parts(pointwise(op, magnitude(z.detached())), pointwise(ScalarOp::atan2, y.detached(), x.detached())), z);
  }
  const auto sine = [](const Variable& angle) { return pointwise(ScalarOp::sin, angle); };
  const auto cosine = [](const Variable& angle) { return pointwise(ScalarOp::cos, angle); };
  if (op == ScalarOp::exp) return from_parts(pointwise(op, x) * cosine(y), pointwise(op, x) * sine(y));
  const Variable rising = pointwise(ScalarOp::expm1, y) * 0.5;
  const Variable falling = pointwise(ScalarOp::expm1, -y) * 0.5;
  const Variable even = rising + falling + 1;
  const Variable odd = rising - falling;
  return op == ScalarOp::sin ? from_parts(sine(x) * even, cosine(x) * odd)
                             : from_parts(cosine(x) * even, -(sine(x) * odd));
}

Variable either_part(const Variable& z, Variable (*test)(const Variable&)) {
  const auto [real, imag] = parts_of(z.detached());
  return test(real) | test(imag);
}

Variable hypotenuse(const Variable& a, const Variable& b) {
  const Variable x = absolute(a);
  const Variable y = absolute(b);
  const Variable infinity = ad::constant(x.dtype(), std::numeric_limits<double>::infinity());
  const Variable larger = pointwise(ScalarOp::max, x, y);
  const Variable ratio = zero_where(larger == zero_like(x), pointwise(ScalarOp::min, x, y) / larger);
  return select((x == infinity) | (y == infinity), infinity, larger * pointwise(ScalarOp::sqrt, (ratio * ratio) + 1));
}

Variable compared(ScalarOp op, const Variable& a, const Variable& b) {
  if (!isComplexType(a.dtype())) return pointwise(op, a, b);
  const auto [a_real, a_imag] = parts_of(a.detached());
  const auto [b_real, b_imag] = parts_of(b.detached());
  const Variable differs = (a_real != b_real) | (a_imag != b_imag);
  return op == ScalarOp::ne ? differs : ~differs;
}

}  // namespace weft::runtime
