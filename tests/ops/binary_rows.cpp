// Pointwise ops of two or three tensors.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

// A pair of one shape, then pairs that broadcast. In the last, the result has the first operand's shape.
Row& add_binary(Table& table, const char* name, const Dtypes& dtypes, const Call& call) {
  return table.add(name, dtypes)
      .sample(call, {reals({5, 19}), positives({5, 19})})
      .also_on({reals({3, 1, 5}), positives({4, 1})})
      .also_on({reals({0, 3}), positives({})})
      .rejects(call, {reals({2, 3}), reals({4})})
      .also_on({reals({2, 9}), positives({9})})
      .fuses();
}

void add_arithmetic(Table& table) {
  add_binary(table, "add", every_dtype(), CALL(a.add(b)))
      .spelled(ALL_FORMS(add, a, b))
      .spelled(CALL(a + b))
      .in_place(CALL(a += b))
      .computes(FORMULA(a + b))
      .sample(WEFT_ONLY_CALL(a.add(b, true)), {reals({7}), typed(kBool, {7})})
      .pin(CALL(add(a, b, 3)), {{1, 2}, {0.5, 1.0}}, {{2.5, 5.0}})
      .pin(CALL(2 + a), {{true, false}}, {{3, 2}})
      .rejects(CALL(a.add_(b)), {reals({3}), reals({2, 3})});
  add_binary(table, "sub", with_complex(numbers()), CALL(a.sub(b)))
      .spelled(CALL(a - b))
      .in_place(CALL(a -= b))
      .computes(FORMULA(a - b))
      .sample(CALL(a.sub(b, 2)), {reals({7}), reals({7})})
      .spelled(ALL_FORMS(sub, a, b, 2))
      .in_place(CALL(a.sub_(b, 2)))
      .gives({{1, 2}, {5, -1}}, {{-9, 4}})
      .sample(CALL(2.5 - a), {reals({7})})
      .pin(CALL(1.5 - a), {{1, 2}}, {{0, -1}})
      .pin(WEFT_ONLY_CALL(sub(1.5, a)), {{1, 2}}, {{0.5, -0.5}})
      .rejects(CALL(a - b), {masks({2}), masks({2})});
  add_binary(table, "mul", every_dtype(), CALL(a.mul(b)))
      .spelled(ALL_FORMS(mul, a, b))
      .spelled(CALL(a * b))
      .in_place(CALL(a *= b))
      .computes(FORMULA(a * b))
      .sample(CALL(a * 2.5), {reals({7})})
      .spelled(CALL(2.5 * a))
      .pin(CALL(a * 0), {{kInf, kNan, 1.0}}, {{kNan, kNan, 0.0}});
  add_binary(table, "div", every_dtype(), CALL(a.div(b)))
      .spelled(CALL(a / b))
      .in_place(CALL(a /= b))
      .computes(FORMULA(a / b))
      .sample(CALL(3 / a), {positives({7})})
      .gives({{2, 0}}, {{1.5, kInf}})
      .rejects(ALL_FORMS(div, a, b, "round"), {reals({2}), reals({2})});
  add_binary(table, "div", numbers(), CALL(a.div(b, "trunc")))
      .spelled(ALL_FORMS(div, a, b, "trunc"))
      .in_place(CALL(a.div_(b, "trunc")))
      .gives({{7, -7}, {2, 2}}, {{3, -3}})
      .gives({{7.5, -7.5}, 2}, {{3.0, -3.0}});
  table.add("floor_divide", numbers())
      .sample(CALL(a.floor_divide(b)), {reals({5, 19}), positives({5, 19})})
      .spelled(ALL_FORMS(floor_divide, a, b))
      .spelled(CALL(a.div(b, "floor")))
      .in_place(CALL(a.floor_divide_(b)))
      .computes(FORMULA(std::floor(a / b)))
      .gives({{7, -7, 7}, {2, 2, -2}}, {{3, -4, -4}})
      .fuses();
  add_binary(table, "remainder", numbers(), CALL(a.remainder(b)))
      .spelled(ALL_FORMS(remainder, a, b))
      .spelled(CALL(a % b))
      .in_place(WEFT_ONLY_CALL(a %= b))
      .computes(FORMULA(a - b * std::floor(a / b)))
      .gives({{7, -7, 7}, {3, 3, -3}}, {{1, 2, -2}});
  add_binary(table, "fmod", numbers(), CALL(a.fmod(b)))
      .spelled(ALL_FORMS(fmod, a, b))
      .in_place(CALL(a.fmod_(b)))
      .computes(FORMULA(std::fmod(a, b)))
      .gives({{7, -7, 7}, {3, 3, -3}}, {{1, -1, 1}});
  add_binary(table, "atan2", ordered(), CALL(a.atan2(b)))
      .spelled(ALL_FORMS(atan2, a, b))
      .in_place(CALL(a.atan2_(b)))
      .computes(FORMULA(std::atan2(a, b)))
      .gives({{0.0, 1.0, -1.0, 0.0}, {-1.0, 0.0, -1.0, 0.0}}, {{3.1415927, 1.5707963, -2.3561945, 0.0}});
  table.add("pow", numbers())
      .sample(CALL(a.pow(b)), {positives({5, 19}), positives({5, 19})})
      .spelled(ALL_FORMS(pow, a, b))
      .in_place(CALL(a.pow_(b)))
      .computes(FORMULA(std::pow(a, b)))
      .gives({{0.0, -2.0, -2.0}, {0.0, 3.0, 0.5}}, {{1.0, -8.0, kNan}})
      .sample(CALL(a.pow(3)), {reals({7})})
      .gives({{2, -3}}, {{8, -27}})
      .sample(CALL(a.pow(-0.5)), {positives({7})})
      .sample(CALL((a * 1.0).pow(0)), {reals({7})})
      .sample(CALL((a * 1.0).pow(0.5)), {positives({7})})
      .sample(CALL((a * 1.0).pow(-1)), {positives({7})})
      .sample(CALL((a * 1.0).pow(-2)), {positives({5, 19})})
      .sample(ALL_FORMS(pow, 2, a), {positives({7})})
      .rejects(ALL_FORMS(pow, a, -1), {typed(kInt64, {2})})
      .fuses();
}

void add_choices(Table& table) {
  add_binary(table, "minimum", ordered(), CALL(a.minimum(b)))
      .spelled(ALL_FORMS(minimum, a, b))
      .spelled(ALL_FORMS(min, a, b))
      .computes(FORMULA(std::min(a, b)))
      .gives({{kNan, 1.0}, {1.0, kNan}}, {{kNan, kNan}});
  add_binary(table, "maximum", ordered(), CALL(a.maximum(b)))
      .spelled(ALL_FORMS(maximum, a, b))
      .spelled(ALL_FORMS(max, a, b))
      .computes(FORMULA(std::max(a, b)))
      .gives({{kNan, 1.0}, {1.0, kNan}}, {{kNan, kNan}});
  table.add("clamp", numbers())
      .sample(CALL(a.clamp(0, 1)), {reals({5, 19})})
      .spelled(ALL_FORMS(clamp, a, 0, 1))
      .spelled(ALL_FORMS(clip, a, 0, 1))
      .in_place(CALL(a.clamp_(0, 1)))
      .in_place(CALL(a.clip_(0, 1)))
      .computes(FORMULA(std::clamp(a, 0.0, 1.0)))
      .sample(CALL(a.clamp(b, c)), {reals({4, 9}), reals({9}), reals({4, 1})})
      .spelled(CALL(clip(a, b, c)))
      .in_place(CALL(a.clamp_(b, c)))
      .gives({{-3.0, 0.5, 3.0}, {0.0, 0.0, 0.0}, 1.0}, {{0.0, 0.5, 1.0}})
      .gives({{0.0, 5.0, kNan}, {3.0, 1.0, 1.0}, 2.0}, {{2.0, 2.0, kNan}})
      .rejects(ALL_FORMS(clamp, a, optional<Scalar>()), {reals({2})})
      .fuses();
  add_binary(table, "clamp_min", numbers(), CALL(a.clamp_min(b)))
      .spelled(ALL_FORMS(clamp_min, a, b))
      .in_place(CALL(a.clamp_min_(b)))
      .computes(FORMULA(std::max(a, b)));
  add_binary(table, "clamp_max", numbers(), CALL(a.clamp_max(b)))
      .spelled(ALL_FORMS(clamp_max, a, b))
      .in_place(CALL(a.clamp_max_(b)))
      .computes(FORMULA(std::min(a, b)));
  table.add("where", every_dtype())
      .sample(ALL_FORMS(where, c, a, b), {reals({5, 19}), reals({5, 19}), masks({5, 19})})
      .spelled(CALL(a.where(c, b)))
      .gives({{1, 2}, {0.5, kNan}, {false, true}}, {{0.5, 2.0}})
      .also_on({reals({3, 1}), reals({}), masks({4})})
      .pin(CALL(where(a, 1, 2)), {{true, false}}, {{1, 2}})
      .rejects(ALL_FORMS(where, a, a, a), {reals({2})})
      .fuses();
  table.add("masked_fill", every_dtype())
      .sample(CALL(a.masked_fill(b, 1)), {reals({5, 19}), masks({5, 19})})
      .spelled(ALL_FORMS(masked_fill, a, b, 1))
      .in_place(CALL(a.masked_fill_(b, 1)))
      .gives({{5, 6}, {true, false}}, {{1, 6}})
      .sample(CALL(a.masked_fill(b, c)), {reals({3, 4}), masks({4}), reals({})})
      .rejects(ALL_FORMS(masked_fill, a, a, 1), {reals({2})})
      .fuses();
  table.add("lerp", floats())
      .sample(CALL(a.lerp(b, c)), {reals({5, 19}), reals({5, 19}), reals({5, 19}, 0, 1)})
      .spelled(ALL_FORMS(lerp, a, b, c))
      .in_place(CALL(a.lerp_(b, c)))
      .computes(FORMULA(a + c * (b - a)))
      .sample(CALL(a.lerp(b, 0.75)), {reals({3, 1}), reals({4})})
      .gives({{0.0}, {8.0}}, {{6.0}})
      .rejects(ALL_FORMS(lerp, a, b, 0.5), {reals({2}), reals({3})})
      .fuses();
  table.add("addcmul", numbers())
      .sample(CALL(a.addcmul(b, c, 2)), {reals({5, 19}), reals({5, 19}), reals({5, 19})})
      .spelled(ALL_FORMS(addcmul, a, b, c, 2))
      .in_place(CALL(a.addcmul_(b, c, 2)))
      .computes(FORMULA(a + 2 * b * c))
      .rejects(ALL_FORMS(addcmul, a, a, b), {reals({2}), reals({3})})
      .fuses();
  table.add("addcdiv", floats())
      .sample(CALL(a.addcdiv(b, c, 2)), {reals({5, 19}), reals({5, 19}), positives({5, 19})})
      .spelled(ALL_FORMS(addcdiv, a, b, c, 2))
      .in_place(CALL(a.addcdiv_(b, c, 2)))
      .computes(FORMULA(a + 2 * b / c))
      .rejects(ALL_FORMS(addcdiv, a, a, a), {typed(kInt64, {2})})
      .fuses();
}

void add_comparisons(Table& table) {
  add_binary(table, "eq", every_dtype(), CALL(a.eq(b)))
      .spelled(ALL_FORMS(eq, a, b))
      .spelled(CALL(a == b))
      .in_place(CALL(a.eq_(b)))
      .gives({{1.0, 2.0, 3.0, kNan}, 2}, {{false, true, false, false}})
      .pin(CALL(2 == a), {{3.0, 2.0, 1.0, kNan}}, {{false, true, false, false}})
      .with_gradient(Gradient::none);
  add_binary(table, "ne", every_dtype(), CALL(a.ne(b)))
      .spelled(ALL_FORMS(ne, a, b))
      .spelled(CALL(a != b))
      .in_place(CALL(a.ne_(b)))
      .gives({{1.0, 2.0, 3.0, kNan}, 2}, {{true, false, true, true}})
      .pin(CALL(2 != a), {{3.0, 2.0, 1.0, kNan}}, {{true, false, true, true}})
      .with_gradient(Gradient::none);
  add_binary(table, "lt", ordered(), CALL(a.lt(b)))
      .spelled(ALL_FORMS(lt, a, b))
      .spelled(CALL(a < b))
      .in_place(CALL(a.lt_(b)))
      .gives({{1.0, 2.0, 3.0, kNan}, 2}, {{true, false, false, false}})
      .pin(CALL(2 < a), {{3.0, 2.0, 1.0, kNan}}, {{true, false, false, false}})
      .with_gradient(Gradient::none);
  add_binary(table, "le", ordered(), CALL(a.le(b)))
      .spelled(ALL_FORMS(le, a, b))
      .spelled(CALL(a <= b))
      .in_place(CALL(a.le_(b)))
      .gives({{1.0, 2.0, 3.0, kNan}, 2}, {{true, true, false, false}})
      .pin(CALL(2 <= a), {{3.0, 2.0, 1.0, kNan}}, {{true, true, false, false}})
      .with_gradient(Gradient::none);
  add_binary(table, "gt", ordered(), CALL(a.gt(b)))
      .spelled(ALL_FORMS(gt, a, b))
      .spelled(CALL(a > b))
      .in_place(CALL(a.gt_(b)))
      .gives({{1.0, 2.0, 3.0, kNan}, 2}, {{false, false, true, false}})
      .pin(CALL(2 > a), {{3.0, 2.0, 1.0, kNan}}, {{false, false, true, false}})
      .with_gradient(Gradient::none);
  add_binary(table, "ge", ordered(), CALL(a.ge(b)))
      .spelled(ALL_FORMS(ge, a, b))
      .spelled(CALL(a >= b))
      .in_place(CALL(a.ge_(b)))
      .gives({{1.0, 2.0, 3.0, kNan}, 2}, {{false, true, true, false}})
      .pin(CALL(2 >= a), {{3.0, 2.0, 1.0, kNan}}, {{false, true, true, false}})
      .with_gradient(Gradient::none);
  add_binary(table, "isclose", ordered(), CALL(a.isclose(b, 0.25, 0.5)))
      .spelled(CALL(isclose(a, b, 0.25, 0.5)))
      .gives({{5.5, 5.75, kInf, kNan}, {4.0, 4.0, kInf, kNan}}, {{true, false, true, false}})
      .with_gradient(Gradient::none);
}

void add_logic(Table& table) {
  add_binary(table, "logical_and", ordered(), CALL(a.logical_and(b)))
      .spelled(ALL_FORMS(logical_and, a, b))
      .in_place(CALL(a.logical_and_(b)))
      .gives({{0.0, 0.5, -2.0}, {0, 0, 3}}, {{false, false, true}})
      .with_gradient(Gradient::none);
  add_binary(table, "bitwise_and", integers(), CALL(a.bitwise_and(b)))
      .spelled(ALL_FORMS(bitwise_and, a, b))
      .spelled(CALL(a & b))
      .in_place(CALL(a &= b))
      .gives({{12, -1}, {10, 6}}, {{8, 6}})
      .rejects(CALL(a & a), {typed(kFloat32, {2})});
  add_binary(table, "logical_or", ordered(), CALL(a.logical_or(b)))
      .spelled(ALL_FORMS(logical_or, a, b))
      .in_place(CALL(a.logical_or_(b)))
      .gives({{0.0, 0.5, -2.0}, {0, 0, 3}}, {{false, true, true}})
      .with_gradient(Gradient::none);
  add_binary(table, "bitwise_or", integers(), CALL(a.bitwise_or(b)))
      .spelled(ALL_FORMS(bitwise_or, a, b))
      .spelled(CALL(a | b))
      .in_place(CALL(a |= b))
      .gives({{12, -1}, {10, 6}}, {{14, -1}})
      .rejects(CALL(a | a), {typed(kFloat32, {2})});
  add_binary(table, "logical_xor", ordered(), CALL(a.logical_xor(b)))
      .spelled(ALL_FORMS(logical_xor, a, b))
      .in_place(CALL(a.logical_xor_(b)))
      .gives({{0.0, 0.5, -2.0}, {0, 0, 3}}, {{false, true, false}})
      .with_gradient(Gradient::none);
  add_binary(table, "bitwise_xor", integers(), CALL(a.bitwise_xor(b)))
      .spelled(ALL_FORMS(bitwise_xor, a, b))
      .spelled(CALL(a ^ b))
      .in_place(CALL(a ^= b))
      .gives({{12, -1}, {10, 6}}, {{6, -7}})
      .rejects(CALL(a ^ a), {typed(kFloat32, {2})});
}

}  // namespace

Table binary_rows() {
  Table table;
  add_arithmetic(table);
  add_choices(table);
  add_comparisons(table);
  add_logic(table);
  return table;
}

}  // namespace weft::op_table
