// Scans, order statistics, searches and distances.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_scans(Table& table) {
  table.add("cumprod", numbers())
      .sample(ALL_FORMS(cumprod, a, 1), {reals({5, 7})})
      .gives({matrix()}, {{{1, 2, 6}, {4, 20, 120}}})
      .sample(CALL(cumprod(a * b, 0)), {reals({9, 4}), masks({9, 4})})
      .rejects(ALL_FORMS(cumprod, a, 2), {reals({2})})
      .fuses(1, 8)
      .on_a_gpu(8);
  table.add("cummax", ordered())
      .sample(ALL_FORMS(cummax, a, 1), {reals({5, 19})})
      .gives({{{1.0, 3.0, 3.0, 2.0, kNan, 9.0}}}, {{{1.0, 3.0, 3.0, 3.0, kNan, kNan}}, {{0, 1, 2, 2, 4, 4}}})
      .sample(ALL_FORMS(cummin, a, 0), {reals({9, 3})})
      .gives({{2, 3, 1}}, {{2, 2, 1}, {0, 0, 2}})
      .fuses(1, 7)
      .on_a_gpu(8);
  table.add("diff", numbers())
      .sample(ALL_FORMS(diff, a), {reals({5, 19})})
      .gives({{1, 4, 9}}, {{3, 5}})
      .sample(ALL_FORMS(diff, a, 2, 0, b), {reals({4, 3}), reals({1, 3})})
      .rejects(ALL_FORMS(diff, a, -1), {reals({2})})
      .fuses(1, 5);
}

void add_order_statistics(Table& table) {
  table.add("msort", numbers())
      .sample(ALL_FORMS(msort, a), {reals({5, 19})})
      .gives({{3, 1, 2}}, {{1, 2, 3}})
      .fuses(5, 5)
      .on_a_gpu(6);
  table.add("kthvalue", numbers())
      .sample(ALL_FORMS(kthvalue, a, 2), {reals({5, 19})})
      .gives({{{3.0, 1.0, 2.0}, {4.0, 6.0, 5.0}}}, {{2.0, 5.0}, {2, 2}})
      .rejects(ALL_FORMS(kthvalue, a, 3), {reals({2})})
      .fuses(1, 5)
      .on_a_gpu(6);
  table.add("median", numbers())
      .sample(ALL_FORMS(median, a, 1), {reals({5, 6})})
      .gives({{{4.0, 1.0, 2.0, 3.0}, {1.0, kNan, 0.0, 2.0}}}, {{2.0, kNan}, {2, 1}})
      .sample(ALL_FORMS(median, a), {reals({3, 5})})
      .gives({{5, 1, 3}}, {3})
      .rejects(ALL_FORMS(median, a, 0), {reals({0})})
      .fuses(1, 6)
      .on_a_gpu(6);
  table.add("quantile", wide_floats())
      .sample(ALL_FORMS(quantile, a, 0.375, 1), {reals({5, 7})})
      .gives({{{3.0, 1.0, 2.0}, {4.0, 6.0, 5.0}}}, {{1.75, 4.75}})
      .sample(ALL_FORMS(quantile, a, 0.3, 0, true, "lower"), {reals({7, 2})})
      .sample(ALL_FORMS(quantile, a, 0.3, 0, true, "higher"), {reals({7, 2})})
      .sample(ALL_FORMS(quantile, a, 0.3, 0, true, "midpoint"), {reals({7, 2})})
      .sample(ALL_FORMS(quantile, a, 0.3, 0, true, "nearest"), {reals({7, 2})})
      .sample(CALL(quantile(a, linspace(0, 1, 3, a.options()))), {reals({2, 3})})
      .rejects(ALL_FORMS(quantile, a, 1.5), {reals({2})})
      .rejects(ALL_FORMS(quantile, a, 0.5, 0, false, "cubic"), {reals({2})})
      .fuses(1, 7)
      .on_a_gpu(8);
  table.add("searchsorted", numbers())
      .sample(ALL_FORMS(searchsorted, std::get<0>(a.nan_to_num().sort()), b), {reals({3, 7}), reals({3, 9})})
      .gives({{1, 3, 3, 5}, {0, 3, 6}}, {{0, 1, 4}})
      .sample(ALL_FORMS(bucketize, a, std::get<0>(b.nan_to_num().sort()), true, true), {reals({3, 4}), reals({8})})
      .pin(CALL(bucketize(a, b, false, true)), {{0, 3, 6}, {1, 3, 3, 5}}, {{0, 3, 4}})
      .rejects(ALL_FORMS(searchsorted, a, b), {reals({2, 3}), reals({3, 3})})
      .with_gradient(Gradient::none)
      .fuses(2, 4)
      .on_a_gpu(3);
  table.add("isin", numbers())
      .sample(ALL_FORMS(isin, a, b), {reals({5, 19}), reals({4})})
      .gives({{1, 2, 9}, {2, 7}}, {{false, true, false}})
      .with_gradient(Gradient::none)
      .fuses(4, 4);
  table.add("histc", wide_floats())
      .sample(ALL_FORMS(histc, a, 4, -1, 1), {reals({5, 19})})
      .gives({{-1.0, 0.1, 1.0, 3.0, kNan}}, {{1.0, 0.0, 1.0, 1.0}})
      .pin(CALL(histc(a, 2)), {{1.0, 2.0, 4.0}}, {{2.0, 1.0}})
      .rejects(ALL_FORMS(histc, a, 0), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses(2, 3)
      .on_a_gpu(4);
}

void add_summaries(Table& table) {
  table.add("var_mean", floats())
      .sample(CALL(var_mean(a, 1)), {reals({5, 19})})
      .gives({{{3.0, 1.0, 2.0}, {4.0, 6.0, 5.0}}}, {{1.0, 1.0}, {2.0, 5.0}})
      .sample(CALL(std_mean(a, false)), {reals({7})})
      .gives({{1.0, 5.0}}, {2.0, 3.0})
      .fuses(1, 6);
  table.add("nansum", floats())
      .sample(ALL_FORMS(nansum, a, 1), {reals({5, 19})})
      .gives({{{1.0, kNan, 2.0}}}, {{3.0}})
      .sample(ALL_FORMS(nanmean, a), {reals({3, 4})})
      .gives({{1.0, kNan, 2.0}}, {1.5})
      .fuses(1, 3);
  table.add("count_nonzero", ordered())
      .sample(ALL_FORMS(count_nonzero, a, IntArrayRef(1)), {reals({5, 19})})
      .gives({{{0, 2, 3}}}, {{2}})
      .with_gradient(Gradient::none)
      .fuses(1, 2);
  table.add("aminmax", integers())
      .sample(ALL_FORMS(aminmax, a, 1), {reals({5, 19})})
      .gives({matrix()}, {{1, 4}, {3, 6}})
      .rejects(ALL_FORMS(aminmax, a), {reals({0})})
      .fuses(1, 3);
  table.add("linalg_vector_norm", floats())
      .sample(ALL_FORMS(linalg_vector_norm, a, 2, 1), {reals({5, 19})})
      .gives({{{3.0, 4.0}}}, {{5.0}})
      .fuses(1, 3);
  table.add("cov", wide_floats())
      .sample(CALL(cov(a)), {reals({5, 19})})
      .gives({{{0.0, 1.0, 2.0}, {4.0, 2.0, 0.0}}}, {{{1.0, -2.0}, {-2.0, 4.0}}})
      .sample(CALL(cov(a, 0)), {reals({7})})
      .rejects(CALL(cov(a)), {reals({2, 2, 2})})
      .fuses(4, 11)
      .on_a_gpu(6);
  table.add("corrcoef", {kFloat64})
      .sample(CALL(corrcoef(a).triu(1)), {reals({3, 9})})
      .pin(CALL(corrcoef(a)), {{{0.0, 1.0, 2.0}, {4.0, 2.0, 0.0}}}, {{{1.0, -1.0}, {-1.0, 1.0}}})
      .fuses(9, 18);
  table.add("trapezoid", wide_floats())
      .sample(CALL(trapezoid(a, b, 0)), {reals({5, 19}), reals({5})})
      .gives({{1.0, 3.0, 5.0}, {0.0, 1.0, 3.0}}, {10.0})
      .sample(CALL(trapz(a, b)), {reals({3, 4}), reals({3, 4})})
      .sample(CALL(trapz(a, 0.5)), {reals({3, 4})})
      .rejects(CALL(trapezoid(a, b)), {reals({3}), reals({2})})
      .fuses(5, 13);
  table.add("hann_window", {kFloat64})
      .sample(CALL(a + hann_window(19, a.options())), {reals({5, 19})})
      .sample(CALL(a + hamming_window(7, false, a.options())), {reals({7})})
      .sample(CALL(a + blackman_window(7, a.options())), {reals({7})})
      .sample(CALL(a + bartlett_window(6, false, a.options())), {reals({6})})
      .pin(CALL(hann_window(4)), {}, {{0.0, 0.5, 1.0, 0.5}})
      .pin(CALL(bartlett_window(5, false)), {}, {{0.0, 0.5, 1.0, 0.5, 0.0}})
      .fuses(2, 2);
  table.add("renorm", floats())
      .sample(ALL_FORMS(renorm, a, 2, 0, 2.5), {reals({5, 4})})
      .gives({{{3.0, 4.0}, {1.0, 0.0}}}, {{{1.5, 2.0}, {1.0, 0.0}}})
      .rejects(ALL_FORMS(renorm, a, 2, 0, 1), {reals({2})})
      .fuses(1, 5);
}

void add_distances(Table& table) {
  table.add("dist", floats())
      .sample(ALL_FORMS(dist, a, b), {reals({5, 19}), reals({5, 19})})
      .gives({{3.0, 4.0}, {0.0, 0.0}}, {5.0})
      .fuses(3, 3);
  table.add("pairwise_distance", floats())
      .sample(CALL(pairwise_distance(a, b)), {reals({5, 19}), reals({5, 19})})
      .pin(CALL(pairwise_distance(a, b, 1, 0)), {{{3.0, 4.0}}, {{1.0, 5.0}}}, {{3.0}})
      .rejects(CALL(pairwise_distance(a, b)), {reals({2}), reals({3})})
      .fuses(1, 3);
  table.add("cosine_similarity", floats())
      .sample(CALL(cosine_similarity(a, b)), {reals({5, 19}), reals({1, 19})})
      .gives({{{3.0, 4.0}, {0.0, 0.0}}, {{0.0, 2.0}}}, {{0.8, 0.0}})
      .fuses(3, 14);
  table.add("cdist", wide_floats())
      .sample(CALL(cdist(a, b)), {reals({2, 5, 4}), reals({3, 4})})
      .gives({{{0.0, 0.0}, {3.0, 0.0}}, {{3.0, 4.0}}}, {{{5.0}, {4.0}}})
      .sample(CALL(cdist(a, b, 1)), {reals({5, 4}), reals({3, 4})})
      .pin(CALL(cdist(a, b, 2, 1)), {{{0.0, 0.0}, {3.0, 4.0}}, {{3.0, 4.0}}}, {{{5.0}, {0.0}}})
      .sample(CALL(cdist(a, b + 5, 2, 1)), {reals({5, 4}), reals({3, 4})})
      .rejects(CALL(cdist(a, b)), {reals({2, 3}), reals({2, 4})})
      .fuses(3, 7);
  table.add("pdist", wide_floats())
      .sample(CALL(pdist(a)), {reals({5, 4})})
      .gives({{{0.0, 0.0}, {3.0, 0.0}, {3.0, 4.0}}}, {{3.0, 5.0, 4.0}})
      .fuses(3, 7)
      .on_a_gpu(5);
}

}  // namespace

Table statistics_rows() {
  Table table;
  add_scans(table);
  add_order_statistics(table);
  add_summaries(table);
  add_distances(table);
  return table;
}

}  // namespace weft::op_table
