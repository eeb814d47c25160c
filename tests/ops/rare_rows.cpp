// The ops of statistics, of bits and of numerical analysis that few models call.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

Tensor with_nan(const Tensor& a) { return cat({full_like(a.slice(-1, 0, 1), kNan), a}, -1); }
Tensor counts(const Tensor& a, IntArrayRef list) { return tensor(list, a.options().dtype(kInt64)); }

void add_distributions(Table& table) {
  table.add("erfc", floats())
      .sample(ALL_FORMS(erfc, a), {reals({5, 19}, -3, 6)})
      .computes(FORMULA(std::erfc(a)))
      .fuses();
  table.add("special_erfcx", wide_floats())
      .sample(CALL(special_erfcx(a)), {reals({5, 19}, -1, 2.5)})
      .computes(FORMULA(std::exp(a * a) * std::erfc(a)))
      .fuses();
  table.add("special_ndtr", wide_floats())
      .sample(CALL(special_ndtr(a)), {reals({5, 19})})
      .computes(FORMULA(std::erfc(-a / std::sqrt(2)) / 2))
      .fuses();
  table.add("special_log_ndtr", wide_floats())
      .sample(CALL(special_log_ndtr(a)), {reals({5, 19}, -9, 4)})
      .computes(FORMULA(std::log(std::erfc(-a / std::sqrt(2)) / 2)))
      .fuses();
  table.add("special_ndtri", wide_floats())
      .sample(CALL(special_ndtri(a)), {reals({3, 5}, 0.1, 0.9)})
      .gives({{0.0, 0.975, 1.0, 2.0}}, {{-kInf, 1.959964, kInf, kNan}})
      .does_not_fuse();
  table.add("special_entr", wide_floats())
      .sample(CALL(special_entr(a)), {positives({5, 19})})
      .gives({{0.0, 0.5, -1.0}}, {{0.0, 0.34657359, -kInf}})
      .fuses();
  table.add("special_xlog1py", wide_floats())
      .sample(CALL(special_xlog1py(a, b)), {reals({5, 19}), positives({5, 19})})
      .computes(FORMULA(a * std::log1p(b)))
      .fuses();
  table.add("mvlgamma", wide_floats())
      .sample(ALL_FORMS(mvlgamma, a, 2), {reals({5, 19}, 1, 9)})
      .computes(FORMULA(std::lgamma(a) + std::lgamma(a - 0.5) + (std::log(std::acos(-1.0)) / 2)))
      .fuses(2, 6);
  table.add("i0", wide_floats())
      .sample(ALL_FORMS(i0, a), {reals({3, 5})})
      .gives({{0.0, -1.0}}, {{1.0, 1.26606588}})
      .sample(CALL(special_i0e(a) + special_i1e(a * 2) + special_i1(a)), {reals({7})})
      .pin(CALL(special_i1e(a)), {{-1.0, 1000.0}}, {{-0.20791042, 0.01261093}})
      .pin(CALL(kaiser_window(3, false, 1.0)), {}, {{0.78984831, 1.0, 0.78984831}})
      .does_not_fuse();
  table.add("igamma", wide_floats())
      .sample(ALL_FORMS(igamma, a.detach(), b.detach()), {positives({3, 5}), positives({5})})
      .gives({{1.0, 2.0, 0.0}, {1.0, 0.0, 1.0}}, {{0.63212056, 0.0, 1.0}})
      .sample(ALL_FORMS(igammac, a.detach(), b.detach()), {positives({5}), positives({5})})
      .with_gradient(Gradient::none)
      .does_not_fuse();
  table.add("polygamma", wide_floats())
      .sample(CALL(polygamma(1, a) + polygamma(2, a)), {reals({3, 5}, 1, 9)})
      .pin(CALL(polygamma(2, a)), {{1.0}}, {{-2.40411381}})
      .sample(CALL(special_zeta(3, a) + igammac(full_like(a, 2.5), a)), {reals({7}, 1, 9)})
      .pin(CALL(special_zeta(2, a)), {{1.0, -0.5, 0.0}}, {{1.64493407, 8.9348022, kInf}})
      .does_not_fuse();
  table.add("logaddexp2", floats())
      .sample(ALL_FORMS(logaddexp2, a, b), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(std::log2(std::exp2(a) + std::exp2(b))))
      .fuses();
  table.add("logcumsumexp", wide_floats())
      .sample(ALL_FORMS(logcumsumexp, a, 1), {reals({3, 7})})
      .gives({{{-kInf, -kInf, -500.0, 0.0, 0.0}}}, {{{-kInf, -kInf, -500.0, 0.0, 0.69314718}}})
      .rejects(CALL(logcumsumexp(a, 2)), {reals({3, 7})})
      .fuses(3, 11)
      .on_a_gpu(7);
}

void add_bits(Table& table) {
  const Dtypes wholes{kInt64, kInt32, kInt8, kUInt8};
  table.add("bitwise_left_shift", wholes)
      .sample(ALL_FORMS(bitwise_left_shift, a, b), {reals({5, 19}, -9, 9), reals({19}, -1, 23)})
      .gives({{3, -3, 1, 1}, {2, 4, 64, -1}}, {{12, -48, 0, 0}})
      .fuses(2, 2);
  table.add("bitwise_right_shift", wholes)
      .sample(ALL_FORMS(bitwise_right_shift, a, b), {reals({5, 19}, -40, 40), reals({19}, -1, 4)})
      .gives({{13, -13, -1, 5}, {2, 2, 63, 64}}, {{3, -4, -1, 0}})
      .fuses(2, 2);
  table.add("gcd", {kInt64, kInt32})
      .sample(ALL_FORMS(gcd, a, b), {reals({3, 5}, -9, 9), reals({5}, -9, 9)})
      .gives({{12, -4, 0}, {18, 6, 0}}, {{6, 2, 0}})
      .sample(ALL_FORMS(lcm, a, b), {reals({3, 5}, -9, 9), reals({5}, -9, 9)})
      .gives({{12, -4, 0}, {18, 6, 0}}, {{36, 12, 0}})
      .does_not_fuse();
  table.add("ldexp", wide_floats())
      .sample(ALL_FORMS(ldexp, a, b), {reals({5, 19}), reals({5, 19})})
      .computes(FORMULA(a * std::exp2(b)))
      .pin(CALL(ldexp(a, b)), {{3.0, 0x1p-140}, {-1, 141}}, {{1.5, 2.0}})
      .fuses();
  table.add("frexp", wide_floats())
      .sample(CALL(frexp(a)), {reals({3, 5})})
      .pin(CALL(std::get<0>(frexp(a))), {{-6.0, 0.0, 0x1p-140}}, {{-0.75, 0.0, 0.5}})
      .does_not_fuse();
  table.add("nextafter", floats())
      .sample(ALL_FORMS(nextafter, a.detach(), b.detach()), {reals({5, 19}), reals({5, 19})})
      .pin(CALL((nextafter(a, b) - a).log2()), {{1.0, -1.0, 0.0}, {2.0, 0.0, 1.0}}, {{-23.0, -24.0, -149.0}})
      .pin(CALL((-nextafter(a, b)).log2()), {0.0, -1.0}, {-149.0})
      .with_gradient(Gradient::none)
      .fuses();
}

void add_statistics(Table& table) {
  table.add("mode", {kInt64, kUInt8})
      .sample(CALL(std::get<0>(mode(a, 0))), {reals({9, 4}, 0, 1)})
      .pin(CALL(mode(a)), {{3, 1, 3, 2, 1}}, {1, 4})
      .does_not_fuse();
  table.add("nanmedian", wide_floats())
      .sample(CALL(std::get<0>(nanmedian(with_nan(a), 1))), {reals({3, 6})})
      .pin(CALL(nanmedian(a)), {{kNan, 4.0, 1.0, kNan, 2.0, 3.0}}, {2.0})
      .does_not_fuse();
  table.add("nanquantile", wide_floats())
      .sample(CALL(nanquantile(with_nan(a), 0.3, 1).contiguous()), {reals({3, 6})})
      .gives({{{1.0, 2.0}, {kNan, kNan}}}, {{1.3, kNan}})
      .does_not_fuse();
  table.add("histogram", {kFloat64})
      .sample(CALL(histogram(a.detach(), linspace(-1.1, 1.3, 6, a.options()), b.detach())),
              {reals({5, 19}), reals({5, 19})})
      .pin(CALL(histogram(a, 2)), {{0.0, 1.0, 2.0, 2.0}}, {{1.0, 3.0}, {0.0, 1.0, 2.0}})
      .with_gradient(Gradient::none)
      .does_not_fuse();
  table.add("cov of weights", {kFloat64})
      .sample(CALL(cov(a, 1, counts(a, {1, 2, 1, 3}), linspace(1, 2, 4, a.options()))), {reals({3, 4})})
      .pin(CALL(cov(a, 1, b)), {{1.0, 4.0}, {2, 1}}, {3.0})
      .does_not_fuse();
  table.add("gradient", wide_floats())
      .sample(CALL(gradient(a, Scalar(0.5), IntArrayRef(1), 2)[0].contiguous()), {reals({3, 7})})
      .pin(CALL(gradient(a, TensorList(b))), {{0.0, 1.0, 9.0}, {0.0, 1.0, 3.0}}, {{1.0, 2.0, 4.0}})
      .sample(CALL(cumulative_trapezoid(a, b).contiguous()), {reals({3, 7}), reals({7})})
      .fuses(2, 4);
  table.add("norm_except_dim", wide_floats())
      .sample(CALL(norm_except_dim(a, 2, 1).contiguous()), {reals({2, 3, 4})})
      .gives({{{3.0, 0.0}, {4.0, 1.0}}}, {{{5.0, 1.0}}})
      .fuses(3, 5);
}

void add_indexed(Table& table) {
  table.add("put", numbers())
      .sample(ALL_FORMS(put, a, b, c, true), {reals({3, 4}), places({5}, 12), reals({5})})
      .gives({{{1, 2}, {3, 4}}, {-1, 1, 1}, {10, 20, 30}}, {{{1, 52}, {3, 14}}})
      .does_not_fuse();
  table.add("index_reduce", wide_floats())
      .sample(ALL_FORMS(index_reduce, a, 1, b, c, "mean", false), {reals({3, 4}), places({5}, 4), reals({3, 5})})
      .gives({{{1.0, 2.0}}, {1, 1}, {{3.0, 6.0}}}, {{{1.0, 4.5}}})
      .rejects(CALL(index_reduce(a, 0, b, c, "mean")), {reals({3, 4}), places({5}, 3), reals({3, 5})})
      .does_not_fuse();
  table.add("segment_reduce", wide_floats())
      .sample(CALL(segment_reduce(a, "mean", counts(a, {2, 1, 3}))), {reals({6, 2})})
      .pin(CALL(segment_reduce(a, "max", b)), {{1.0, 5.0, 2.0}, {2, 0, 1}}, {{5.0, -kInf, 2.0}})
      .does_not_fuse();
  table.add("combinations", wide_floats())
      .sample(CALL(combinations(a, 3, true)), {reals({3})})
      .pin(CALL(combinations(a)), {{5, 6, 7}}, {{{5, 6}, {5, 7}, {6, 7}}})
      .pin(CALL(nonzero_static(a, 3)), {{0, 6, 7}}, {{{1}, {2}, {-1}}})
      .does_not_fuse();
  table.add("as_strided_scatter", wide_floats())
      .sample(CALL(as_strided_scatter(a.new_ones({3, 4}), a, {2, 2}, {1, 5}, 1)), {reals({2, 2})})
      .pin(CALL(as_strided_scatter(a, b, {2}, {2})), {{1, 2, 3}, {8, 9}}, {{8, 2, 9}})
      .does_not_fuse();
}

}  // namespace

Table rare_rows() {
  Table table;
  add_distributions(table);
  add_bits(table);
  add_statistics(table);
  add_indexed(table);
  return table;
}

}  // namespace weft::op_table
