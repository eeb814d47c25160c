// Special functions, rarer pointwise ops, and the other names of ops.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_special_functions(Table& table) {
  table.add("asinh", floats())
      .sample(ALL_FORMS(asinh, a), {reals({5, 19})})
      .spelled(ALL_FORMS(arcsinh, a))
      .computes(FORMULA(std::asinh(a)))
      .fuses();
  table.add("acosh", floats())
      .sample(ALL_FORMS(acosh, a), {reals({5, 19}, 1.25, 9)})
      .spelled(ALL_FORMS(arccosh, a))
      .computes(FORMULA(std::acosh(a)))
      .fuses();
  table.add("atanh", floats())
      .sample(ALL_FORMS(atanh, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(ALL_FORMS(arctanh, a))
      .computes(FORMULA(std::atanh(a)))
      .fuses();
  table.add("sinc", floats())
      .sample(ALL_FORMS(sinc, a), {reals({5, 19}, -0.9, 0.9)})
      .gives({{0.0, 0.001, 0.5}}, {{1.0, 0.99999836, 0.63661977}})
      .fuses();
  table.add("erfinv", floats())
      .sample(ALL_FORMS(erfinv, a), {reals({5, 19}, -0.9, 0.9)})
      .gives({{0.0, 0.5, -0.96875, 1.0, 2.0}}, {{0.0, 0.47693628, -1.5230194, kInf, kNan}})
      .fuses();
  table.add("lgamma", floats())
      .sample(ALL_FORMS(lgamma, a), {reals({5, 19}, 0.125, 14)})
      .computes(FORMULA(std::lgamma(a)))
      .also_on({reals({7}, -1.875, -1.125)})
      .fuses();
  table.add("digamma", floats())
      .sample(ALL_FORMS(digamma, a), {reals({5, 19}, 0.125, 14)})
      .gives({{1.0, -0.5, 0.0, -2.0}}, {{-0.57721566, 0.03648997, -kInf, kNan}})
      .also_on({reals({7}, -1.875, -1.125)})
      .fuses();
  table.add("deg2rad", floats())
      .sample(ALL_FORMS(deg2rad, a), {reals({5, 19})})
      .computes(FORMULA(a * std::acos(-1.0) / 180))
      .fuses();
  table.add("rad2deg", floats())
      .sample(ALL_FORMS(rad2deg, a), {reals({5, 19})})
      .computes(FORMULA(a * 180 / std::acos(-1.0)))
      .fuses();
  table.add("round", floats())
      .sample(ALL_FORMS(round, a, 1), {reals({5, 19})})
      .gives({{0.26, -1.14}}, {{0.3, -1.1}})
      .pin(CALL(round(a, -1)), {{14.0, 26.0}}, {{10.0, 30.0}})
      .fuses();
  table.add("signbit", numbers())
      .sample(ALL_FORMS(signbit, a), {reals({5, 19})})
      .gives({{-0.0, 0.0, -1.0}}, {{true, false, true}})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("isposinf", numbers())
      .sample(ALL_FORMS(isposinf, a), {reals({5, 19})})
      .gives({{kInf, -kInf, kNan}}, {{true, false, false}})
      .sample(ALL_FORMS(isneginf, a), {reals({7})})
      .gives({{kInf, -kInf, kNan}}, {{false, true, false}})
      .with_gradient(Gradient::none)
      .fuses();
}

void add_rarer_binary_ops(Table& table) {
  table.add("fmin", numbers())
      .sample(ALL_FORMS(fmin, a, b), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(std::fmin(a, b)))
      .gives({{kNan, 1.0}, {2.0, kNan}}, {{2.0, 1.0}})
      .fuses();
  table.add("fmax", numbers())
      .sample(ALL_FORMS(fmax, a, b), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(std::fmax(a, b)))
      .gives({{kNan, 1.0}, {2.0, kNan}}, {{2.0, 1.0}})
      .fuses();
  table.add("hypot", floats())
      .sample(ALL_FORMS(hypot, a, b), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(std::hypot(a, b)))
      .also_on({reals({3, 1}), reals({4})})
      .fuses();
  table.add("heaviside", numbers())
      .sample(ALL_FORMS(heaviside, a.detach(), b.detach()), {reals({5, 19}), reals({19})})
      .gives({{-2.0, 0.0, 3.0}, {0.5}}, {{0.0, 0.5, 1.0}})
      .with_gradient(Gradient::none)
      .fuses(2, 2);
  table.add("float_power", wide_floats())
      .sample(CALL(float_power(a, b).to(a.scalar_type())), {positives({5, 19}), reals({19})})
      .gives({{4.0, 9.0}, {0.5}}, {{2.0, 3.0}})
      .fuses(3, 3);
  table.add("polar", wide_floats())
      .sample(ALL_FORMS(polar, a, b), {positives({5, 19}), reals({19})})
      .pin(CALL(view_as_real(polar(a, b))), {{2.0}, {0.0}}, {{{2.0, 0.0}}})
      .fuses(3, 4);
  table.add("angle", wide_floats())
      .sample(ALL_FORMS(angle, a), {reals({5, 19})})
      .gives({{-2.0, 0.0, 3.0}}, {{3.14159265, 0.0, 0.0}})
      .sample(CALL(angle(complex(a, b))), {positives({7}), reals({7})})
      .fuses();
  table.add("logaddexp", floats())
      .sample(ALL_FORMS(logaddexp, a, b), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(std::log(std::exp(a) + std::exp(b))))
      .gives({{-kInf, 1000.0}, {-kInf, 0.0}}, {{-kInf, 1000.0}})
      .fuses();
  table.add("copysign", floats())
      .sample(ALL_FORMS(copysign, a, b), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(std::copysign(a, b)))
      .fuses();
  table.add("xlogy", floats())
      .sample(ALL_FORMS(xlogy, a, b), {reals({5, 19}), positives({5, 19})})
      .computes(FORMULA(a * std::log(b)))
      .gives({{0.0, 0.0}, {0.0, kNan}}, {{0.0, kNan}})
      .fuses();
  table.add("rsub", floats())
      .sample(CALL(rsub(a, b, 2)), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(b - (2 * a)))
      .fuses();
}

void add_aliases(Table& table) {
  table.add("absolute", floats())
      .sample(ALL_FORMS(absolute, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(CALL(a.abs()))
      .sample(ALL_FORMS(negative, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(CALL(a.neg()))
      .sample(ALL_FORMS(fix, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(CALL(a.trunc()))
      .sample(ALL_FORMS(arcsin, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(CALL(a.asin()))
      .sample(ALL_FORMS(arccos, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(CALL(a.acos()))
      .sample(ALL_FORMS(arctan, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(CALL(a.atan()))
      .sample(ALL_FORMS(sgn, a), {reals({5, 19}, -0.9, 0.9)})
      .spelled(CALL(a.sign()))
      .computes(FORMULA(std::abs(a)))
      .fuses();
  table.add("multiply", floats())
      .sample(ALL_FORMS(multiply, a, b), {reals({5, 19}), positives({5, 19})})
      .spelled(CALL(a.mul(b)))
      .sample(ALL_FORMS(divide, a, b), {reals({5, 19}), positives({5, 19})})
      .spelled(CALL(a.div(b)))
      .sample(ALL_FORMS(true_divide, a, b), {reals({5, 19}), positives({5, 19})})
      .spelled(CALL(a.div(b)))
      .sample(ALL_FORMS(subtract, a, b), {reals({5, 19}), positives({5, 19})})
      .spelled(CALL(a.sub(b)))
      .sample(ALL_FORMS(arctan2, a, b), {reals({5, 19}), positives({5, 19})})
      .spelled(CALL(a.atan2(b)))
      .computes(FORMULA(a * b))
      .fuses();
  table.add("greater", floats())
      .sample(ALL_FORMS(greater, a, b), {reals({5, 19}), reals({5, 19})})
      .spelled(CALL(a.gt(b)))
      .sample(ALL_FORMS(greater_equal, a, b), {reals({5, 19}), reals({5, 19})})
      .spelled(CALL(a.ge(b)))
      .sample(ALL_FORMS(less, a, b), {reals({5, 19}), reals({5, 19})})
      .spelled(CALL(a.lt(b)))
      .sample(ALL_FORMS(less_equal, a, b), {reals({5, 19}), reals({5, 19})})
      .spelled(CALL(a.le(b)))
      .sample(ALL_FORMS(not_equal, a, b), {reals({5, 19}), reals({5, 19})})
      .spelled(CALL(a.ne(b)))
      .computes(FORMULA(a > b))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("swapaxes", floats())
      .sample(ALL_FORMS(swapaxes, a, 0, 1), {reals({5, 19})})
      .spelled(ALL_FORMS(swapdims, a, 0, 1))
      .spelled(ALL_FORMS(moveaxis, a, 0, 1))
      .spelled(CALL(a.numpy_T()))
      .gives({matrix()}, {{{1, 4}, {2, 5}, {3, 6}}})
      .aliases()
      .fuses(2, 3);
}

void add_shrinking_activations(Table& table) {
  table.add("celu", floats())
      .sample(ALL_FORMS(celu, a, 0.5), {reals({5, 19})})
      .computes(FORMULA(a > 0 ? a : std::expm1(2 * a) / 2))
      .rejects(ALL_FORMS(celu, a, 0), {reals({2})})
      .fuses();
  table.add("hardshrink", floats())
      .sample(ALL_FORMS(hardshrink, a), {reals({5, 19})})
      .computes(FORMULA(std::abs(a) <= 0.5 ? 0 : a))
      .fuses();
  table.add("softshrink", floats())
      .sample(ALL_FORMS(softshrink, a, 0.25), {reals({5, 19})})
      .computes(FORMULA(std::abs(a) <= 0.25 ? 0 : a - std::copysign(0.25, a)))
      .rejects(ALL_FORMS(softshrink, a, -1), {reals({2})})
      .fuses();
  table.add("threshold", floats())
      .sample(ALL_FORMS(threshold, a, 0.5, 7), {reals({5, 19})})
      .computes(FORMULA(a <= 0.5 ? 7 : a))
      .fuses();
  table.add("rrelu", floats())
      .sample(ALL_FORMS(rrelu, a, 0.25, 0.75), {reals({5, 19})})
      .computes(FORMULA(a > 0 ? a : a / 2))
      .sample(ALL_FORMS(rrelu, a, 0.25, 0.75, true), {reals({19})})
      .pin(CALL((rrelu(-ones({999}), 0.25, 0.75, true) * 4).floor().amax()), {}, {-2.0})
      .rejects(ALL_FORMS(rrelu, a, 1, 0), {reals({2})})
      .fuses();
  table.add("alpha_dropout", floats())
      .sample(ALL_FORMS(alpha_dropout, a, 0.25, true), {reals({5, 19})})
      .pin(CALL(alpha_dropout(randn({99999}), 0.25, true).var().round(1)), {}, {1.0})
      .pin(CALL(alpha_dropout(randn({99999}), 0.25, true).mean().abs().round(1)), {}, {0.0})
      .sample(ALL_FORMS(feature_alpha_dropout, a, 0.25, true), {reals({3, 5, 4})})
      .rejects(ALL_FORMS(alpha_dropout, a, 2, true), {reals({2})})
      .fuses();
}

}  // namespace

Table special_rows() {
  Table table;
  add_special_functions(table);
  add_rarer_binary_ops(table);
  add_aliases(table);
  add_shrinking_activations(table);
  return table;
}

}  // namespace weft::op_table
