// Pointwise ops of one tensor.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_exact_ops(Table& table) {
  table.add("neg", with_complex(numbers()))
      .sample(CALL(a.neg()), {reals({5, 19})})
      .spelled(ALL_FORMS(neg, a))
      .in_place(CALL(a.neg_()))
      .in_place(CALL(neg_(a)))
      .computes(FORMULA(-a))
      .spelled(CALL(-a))
      .rejects(ALL_FORMS(neg, a), {masks({2})})
      .fuses();
  table.add("abs", numbers())
      .sample(CALL(a.abs()), {reals({5, 19})})
      .spelled(ALL_FORMS(abs, a))
      .in_place(CALL(a.abs_()))
      .in_place(CALL(abs_(a)))
      .computes(FORMULA(std::abs(a)))
      .gives({{-kInf, kNan}}, {{kInf, kNan}})
      .fuses();
  table.add("sign", ordered())
      .sample(CALL(a.sign()), {reals({5, 19})})
      .spelled(ALL_FORMS(sign, a))
      .in_place(CALL(a.sign_()))
      .computes(FORMULA(a == 0 ? 0 : std::copysign(1.0, a)))
      .gives({{-kInf, 0.0, kNan}}, {{-1.0, 0.0, 0.0}})
      .fuses();
  table.add("square", numbers())
      .sample(CALL(a.square()), {reals({5, 19})})
      .spelled(ALL_FORMS(square, a))
      .in_place(CALL(a.square_()))
      .in_place(CALL(square_(a)))
      .computes(FORMULA(a * a))
      .fuses();
  table.add("relu", numbers())
      .sample(CALL(a.relu()), {reals({5, 19})})
      .spelled(ALL_FORMS(relu, a))
      .in_place(CALL(a.relu_()))
      .in_place(CALL(relu_(a)))
      .computes(FORMULA(std::max(a, 0.0)))
      .gives({{-kInf, kNan}}, {{0.0, kNan}})
      .fuses();
  table.add("floor", numbers())
      .sample(CALL(a.floor()), {reals({5, 19})})
      .spelled(ALL_FORMS(floor, a))
      .in_place(CALL(a.floor_()))
      .in_place(CALL(floor_(a)))
      .computes(FORMULA(std::floor(a)))
      .gives({{-3, 4}}, {{-3, 4}})
      .fuses();
  table.add("ceil", numbers())
      .sample(CALL(a.ceil()), {reals({5, 19})})
      .spelled(ALL_FORMS(ceil, a))
      .in_place(CALL(a.ceil_()))
      .in_place(CALL(ceil_(a)))
      .computes(FORMULA(std::ceil(a)))
      .fuses();
  table.add("round", numbers())
      .sample(CALL(a.round()), {reals({5, 19})})
      .spelled(ALL_FORMS(round, a))
      .in_place(CALL(a.round_()))
      .in_place(CALL(round_(a)))
      .computes(FORMULA(std::nearbyint(a)))
      .gives({{0.5, 1.5, -2.5}}, {{0.0, 2.0, -2.0}})
      .fuses();
  table.add("trunc", numbers())
      .sample(CALL(a.trunc()), {reals({5, 19})})
      .spelled(ALL_FORMS(trunc, a))
      .in_place(CALL(a.trunc_()))
      .in_place(CALL(trunc_(a)))
      .computes(FORMULA(std::trunc(a)))
      .fuses();
  table.add("frac", floats())
      .sample(CALL(a.frac()), {reals({5, 19})})
      .spelled(ALL_FORMS(frac, a))
      .in_place(CALL(a.frac_()))
      .in_place(CALL(frac_(a)))
      .computes(FORMULA(a - std::trunc(a)))
      .fuses();
}

void add_powers_and_logarithms(Table& table) {
  table.add("reciprocal", ordered())
      .sample(CALL(a.reciprocal()), {positives({5, 19})})
      .spelled(ALL_FORMS(reciprocal, a))
      .in_place(CALL(a.reciprocal_()))
      .in_place(CALL(reciprocal_(a)))
      .computes(FORMULA(1 / a))
      .gives({{0.0, -0.0}}, {{kInf, -kInf}})
      .fuses();
  table.add("sqrt", ordered())
      .sample(CALL(a.sqrt()), {positives({5, 19})})
      .spelled(ALL_FORMS(sqrt, a))
      .in_place(CALL(a.sqrt_()))
      .in_place(CALL(sqrt_(a)))
      .computes(FORMULA(std::sqrt(a)))
      .gives({{4, 0, -1}}, {{2.0, 0.0, kNan}})
      .rejects(CALL(a.sqrt_()), {typed(kInt64, {2})})
      .fuses();
  table.add("rsqrt", ordered())
      .sample(CALL(a.rsqrt()), {positives({5, 19})})
      .spelled(ALL_FORMS(rsqrt, a))
      .in_place(CALL(a.rsqrt_()))
      .in_place(CALL(rsqrt_(a)))
      .computes(FORMULA(1 / std::sqrt(a)))
      .gives({{0.0, kInf}}, {{kInf, 0.0}})
      .fuses();
  table.add("exp", ordered())
      .sample(CALL(a.exp()), {reals({5, 19})})
      .spelled(ALL_FORMS(exp, a))
      .in_place(CALL(a.exp_()))
      .in_place(CALL(exp_(a)))
      .computes(FORMULA(std::exp(a)))
      .gives({{-kInf, 100.0}}, {{0.0, kInf}})
      .fuses();
  table.add("exp2", ordered())
      .sample(CALL(a.exp2()), {reals({5, 19})})
      .spelled(ALL_FORMS(exp2, a))
      .in_place(CALL(a.exp2_()))
      .in_place(CALL(exp2_(a)))
      .computes(FORMULA(std::exp2(a)))
      .gives({{-kInf, 10.0, 128.0}}, {{0.0, 1024.0, kInf}})
      .fuses();
  table.add("expm1", ordered())
      .sample(CALL(a.expm1()), {reals({5, 19})})
      .spelled(ALL_FORMS(expm1, a))
      .in_place(CALL(a.expm1_()))
      .in_place(CALL(expm1_(a)))
      .computes(FORMULA(std::expm1(a)))
      .fuses();
  table.add("log", ordered())
      .sample(CALL(a.log()), {positives({5, 19})})
      .spelled(ALL_FORMS(log, a))
      .in_place(CALL(a.log_()))
      .in_place(CALL(log_(a)))
      .computes(FORMULA(std::log(a)))
      .gives({{0.0, -1.0, kInf}}, {{-kInf, kNan, kInf}})
      .fuses();
  table.add("logit", ordered())
      .sample(ALL_FORMS(logit, a), {reals({5, 19}, 0.1, 0.9)})
      .computes(FORMULA(std::log(a / (1 - a))))
      .gives({{-1.0, 0.0, 1.0, 2.0}}, {{kNan, -kInf, kInf, kNan}})
      .pin(CALL(logit(a, 0.2)), {{-1.0, 0.5, 1.0}}, {{-1.38629436, 0.0, 1.38629436}})
      .pin(CALL(autograd::grad({logit(a.requires_grad_(), 0.2).sum()}, {a})), {{0.1, 0.5, 2.0}}, {{0.0, 4.0, 0.0}})
      .fuses();
  table.add("log2", ordered())
      .sample(CALL(a.log2()), {positives({5, 19})})
      .spelled(ALL_FORMS(log2, a))
      .in_place(CALL(a.log2_()))
      .in_place(CALL(log2_(a)))
      .computes(FORMULA(std::log2(a)))
      .fuses();
  table.add("log10", ordered())
      .sample(CALL(a.log10()), {positives({5, 19})})
      .spelled(ALL_FORMS(log10, a))
      .in_place(CALL(a.log10_()))
      .in_place(CALL(log10_(a)))
      .computes(FORMULA(std::log10(a)))
      .fuses();
  table.add("log1p", ordered())
      .sample(CALL(a.log1p()), {positives({5, 19})})
      .spelled(ALL_FORMS(log1p, a))
      .in_place(CALL(a.log1p_()))
      .in_place(CALL(log1p_(a)))
      .computes(FORMULA(std::log1p(a)))
      .gives({{-1.0, -2.0}}, {{-kInf, kNan}})
      .fuses();
}

void add_curves(Table& table) {
  table.add("sin", ordered())
      .sample(CALL(a.sin()), {reals({5, 19})})
      .spelled(ALL_FORMS(sin, a))
      .in_place(CALL(a.sin_()))
      .in_place(CALL(sin_(a)))
      .computes(FORMULA(std::sin(a)))
      .fuses();
  table.add("cos", ordered())
      .sample(CALL(a.cos()), {reals({5, 19})})
      .spelled(ALL_FORMS(cos, a))
      .in_place(CALL(a.cos_()))
      .in_place(CALL(cos_(a)))
      .computes(FORMULA(std::cos(a)))
      .fuses();
  table.add("tan", ordered())
      .sample(CALL(a.tan()), {reals({5, 19}, -0.95, 0.95)})
      .spelled(ALL_FORMS(tan, a))
      .in_place(CALL(a.tan_()))
      .in_place(CALL(tan_(a)))
      .computes(FORMULA(std::tan(a)))
      .fuses();
  table.add("asin", ordered())
      .sample(CALL(a.asin()), {reals({5, 19}, -0.95, 0.95)})
      .spelled(ALL_FORMS(asin, a))
      .in_place(CALL(a.asin_()))
      .in_place(CALL(asin_(a)))
      .computes(FORMULA(std::asin(a)))
      .gives({{1.0, 2.0}}, {{1.5707963, kNan}})
      .fuses();
  table.add("acos", ordered())
      .sample(CALL(a.acos()), {reals({5, 19}, -0.95, 0.95)})
      .spelled(ALL_FORMS(acos, a))
      .in_place(CALL(a.acos_()))
      .in_place(CALL(acos_(a)))
      .computes(FORMULA(std::acos(a)))
      .gives({{1.0, -1.0}}, {{0.0, 3.1415927}})
      .fuses();
  table.add("atan", ordered())
      .sample(CALL(a.atan()), {reals({5, 19})})
      .spelled(ALL_FORMS(atan, a))
      .in_place(CALL(a.atan_()))
      .in_place(CALL(atan_(a)))
      .computes(FORMULA(std::atan(a)))
      .gives({{-kInf, kNan}}, {{-1.5707963, kNan}})
      .fuses();
  table.add("sinh", ordered())
      .sample(CALL(a.sinh()), {reals({5, 19})})
      .spelled(ALL_FORMS(sinh, a))
      .in_place(CALL(a.sinh_()))
      .in_place(CALL(sinh_(a)))
      .computes(FORMULA(std::sinh(a)))
      .gives({{-kInf, 88.0}}, {{-kInf, 8.2581813e37}})
      .fuses();
  table.add("cosh", ordered())
      .sample(CALL(a.cosh()), {reals({5, 19})})
      .spelled(ALL_FORMS(cosh, a))
      .in_place(CALL(a.cosh_()))
      .in_place(CALL(cosh_(a)))
      .computes(FORMULA(std::cosh(a)))
      .gives({{-kInf, 88.0}}, {{kInf, 8.2581813e37}})
      .fuses();
  table.add("tanh", ordered())
      .sample(CALL(a.tanh()), {reals({5, 19})})
      .spelled(ALL_FORMS(tanh, a))
      .in_place(CALL(a.tanh_()))
      .in_place(CALL(tanh_(a)))
      .computes(FORMULA(std::tanh(a)))
      .gives({{-kInf, 100.0}}, {{-1.0, 1.0}})
      .fuses();
  table.add("sigmoid", ordered())
      .sample(CALL(a.sigmoid()), {reals({5, 19})})
      .spelled(ALL_FORMS(sigmoid, a))
      .in_place(CALL(a.sigmoid_()))
      .in_place(CALL(sigmoid_(a)))
      .computes(FORMULA(1 / (1 + std::exp(-a))))
      .gives({{-1000.0, 1000.0}}, {{0.0, 1.0}})
      .fuses();
  table.add("erf", ordered())
      .sample(CALL(a.erf()), {reals({5, 19})})
      .spelled(ALL_FORMS(erf, a))
      .in_place(CALL(a.erf_()))
      .in_place(CALL(erf_(a)))
      .computes(FORMULA(std::erf(a)))
      .gives({{-kInf, 10.0}}, {{-1.0, 1.0}})
      .fuses();
}

void add_tests_and_bits(Table& table) {
  table.add("isnan", ordered())
      .sample(CALL(a.isnan()), {reals({5, 19})})
      .spelled(CALL(isnan(a)))
      .gives({{1.0, -kInf, kNan}}, {{false, false, true}})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("isinf", ordered())
      .sample(CALL(a.isinf()), {reals({5, 19})})
      .spelled(CALL(isinf(a)))
      .gives({{1.0, -kInf, kNan}}, {{false, true, false}})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("isfinite", ordered())
      .sample(CALL(a.isfinite()), {reals({5, 19})})
      .spelled(CALL(isfinite(a)))
      .gives({{1.0, -kInf, kNan}}, {{true, false, false}})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("logical_not", ordered())
      .sample(CALL(a.logical_not()), {reals({5, 19})})
      .spelled(ALL_FORMS(logical_not, a))
      .in_place(CALL(a.logical_not_()))
      .gives({{0.0, 0.5, kNan}}, {{true, false, false}})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("bitwise_not", integers())
      .sample(CALL(a.bitwise_not()), {reals({5, 19})})
      .spelled(ALL_FORMS(bitwise_not, a))
      .spelled(CALL(~a))
      .in_place(CALL(a.bitwise_not_()))
      .gives({{0, 5, -1}}, {{-1, -6, 0}})
      .gives({{true, false}}, {{false, true}})
      .rejects(ALL_FORMS(bitwise_not, a), {typed(kFloat32, {2})})
      .fuses();
  table.add("nan_to_num", ordered())
      .sample(CALL(a.nan_to_num(1, 2, 3)), {reals({5, 19})})
      .spelled(ALL_FORMS(nan_to_num, a, 1, 2, 3))
      .in_place(CALL(a.nan_to_num_(1, 2, 3)))
      .gives({{kNan, kInf, -kInf, 7.0}}, {{1.0, 2.0, 3.0, 7.0}})
      .pin(CALL(a.nan_to_num()), {{kNan, kInf}}, {{0.0, 3.4028234e38}})
      .fuses();
}

void add_complex_parts(Table& table) {
  const Dtypes complexes = with_complex({});
  table.add("complex", {kFloat32, kFloat64})
      .sample(ALL_FORMS(complex, a, b), {reals({5, 19}), reals({5, 19})})
      .also_on({reals({3, 1}), reals({4})})
      .pin(CALL(view_as_real(weft::complex(a, b))), {{1.0, 2.0}, 3.0}, {{{1.0, 3.0}, {2.0, 3.0}}})
      .rejects(CALL(weft::complex(a, a)), {typed(kInt64, {2})})
      .fuses(1, 3);
  table.add("real", complexes)
      .sample(CALL(real(a)), {reals({5, 19})})
      .pin(CALL(real(weft::complex(a, b))), {1.0, 2.0}, {1.0})
      .aliases()
      .fuses(1, 3);
  table.add("imag", complexes)
      .sample(CALL(imag(a)), {reals({5, 19})})
      .pin(CALL(imag(weft::complex(a, b))), {1.0, 2.0}, {2.0})
      .rejects(CALL(imag(a)), {typed(kFloat32, {2})})
      .aliases()
      .fuses(1, 3);
  table.add("view_as_real", complexes)
      .sample(CALL(view_as_real(a)), {reals({5, 19})})
      .pin(CALL(view_as_real(a.to(kComplexFloat))), {7}, {{7.0, 0.0}})
      .rejects(CALL(view_as_real(a)), {typed(kFloat32, {2})})
      .aliases()
      .fuses(1, 3);
}

}  // namespace

Table unary_rows() {
  Table table;
  add_exact_ops(table);
  add_powers_and_logarithms(table);
  add_curves(table);
  add_tests_and_bits(table);
  add_complex_parts(table);
  return table;
}

}  // namespace weft::op_table
