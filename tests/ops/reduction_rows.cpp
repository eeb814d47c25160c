// Reductions, and the ops that work along one dim.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

TensorData unsorted_matrix() { return {{1.0, 5.0, 3.0}, {4.0, 2.0, 6.0}}; }

void add_sums(Table& table) {
  table.add("sum", ordered())
      .sample(CALL(a.sum(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(sum, a, 1))
      .gives({unsorted_matrix()}, {{9.0, 12.0}})
      .also_on({reals({3, 0})})
      .sample(CALL(a.sum({0, -1}, true)), {reals({3, 4, 5})})
      .sample(CALL(a.sum(kFloat64)), {reals({300})})
      .pin(CALL(a.sum()), {{true, true, false}}, {2})
      .rejects(ALL_FORMS(sum, a, 2), {reals({2, 3})})
      .rejects(ALL_FORMS(sum, a, {0, -2}), {reals({2, 3})})
      .fuses(1, 3);
  table.add("mean", floats())
      .sample(CALL(a.mean(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(mean, a, 1))
      .gives({unsorted_matrix()}, {{3.0, 4.0}})
      .sample(CALL(a.mean({0, 2}, true)), {reals({3, 4, 5})})
      .sample(CALL(a.mean()), {reals({})})
      .spelled(ALL_FORMS(mean, a))
      .gives({TensorData()}, {kNan})
      .rejects(ALL_FORMS(mean, a), {typed(kInt64, {2})})
      .fuses(1, 3);
  table.add("prod", ordered())
      .sample(CALL(a.prod(1)), {reals({19, 5})})
      .spelled(ALL_FORMS(prod, a, 1))
      .gives({unsorted_matrix()}, {{15.0, 48.0}})
      .also_on({reals({3, 0})})
      .sample(CALL((a * 0.1 + 1).prod(1)), {reals({2, 37, 3})})
      .sample(CALL((a * b).prod(0, true)), {reals({3, 8}), masks({3, 8})})
      .sample(CALL(a.prod()), {reals({2, 3})})
      .spelled(ALL_FORMS(prod, a))
      .rejects(ALL_FORMS(prod, a, 2), {reals({2, 3})})
      .fuses(1, 3);
  table.add("var", floats())
      .sample(CALL(a.var(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(var, a, 1))
      .gives({unsorted_matrix()}, {{4.0, 4.0}})
      .sample(CALL(a.var({0, 2}, false, true)), {reals({3, 4, 5})})
      .spelled(ALL_FORMS(var, a, {0, 2}, false, true))
      .pin(CALL(a.var(false)), {{10001.0, 10003.0}}, {1.0})
      .rejects(ALL_FORMS(var, a), {typed(kInt64, {2})})
      .fuses(1, 7);
  table.add("std", floats())
      .sample(CALL(a.std(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(std, a, 1))
      .gives({unsorted_matrix()}, {{2.0, 2.0}})
      .sample(CALL(a.std({0, 2}, Scalar(2), true)), {reals({3, 4, 5})})
      .spelled(ALL_FORMS(std, a, {0, 2}, Scalar(2), true))
      .pin(CALL(a.std()), {{1.0}}, {kNan})
      .rejects(ALL_FORMS(std, a, 2), {reals({2, 3})})
      .fuses(1, 7);
  table.add("norm", floats())
      .sample(CALL(a.norm(2, 1)), {reals({5, 19})})
      .spelled(ALL_FORMS(norm, a, 2, 1))
      .gives({{{3.0, -4.0}, {0.0, 0.0}}}, {{5.0, 0.0}})
      .sample(CALL(a.norm(1)), {reals({3, 4})})
      .gives({{3.0, -4.0}}, {7.0})
      .sample(CALL(a.norm(kInf)), {reals({3, 4})})
      .gives({{3.0, -4.0}}, {4.0})
      .sample(CALL(a.norm(3, 0, true)), {reals({3, 4})})
      .rejects(ALL_FORMS(norm, a), {typed(kInt64, {2})})
      .fuses(1, 3);
  table.add("logsumexp", ordered())
      .sample(CALL(a.logsumexp(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(logsumexp, a, 1))
      .gives({{{1000.0, 1000.0}, {-kInf, -kInf}, {kInf, 0.0}}}, {{1000.69315, -kInf, kInf}})
      .sample(CALL(a.logsumexp({0, 2}, true)), {reals({3, 4, 5})})
      .rejects(ALL_FORMS(logsumexp, a, 2), {reals({2, 3})})
      .fuses(1, 5);
  table.add("trace", numbers())
      .sample(CALL(a.trace()), {reals({5, 19})})
      .gives({unsorted_matrix()}, {3.0})
      .rejects(CALL(a.trace()), {reals({3})})
      .fuses(5, 7);
}

void add_extremes(Table& table) {
  table.add("amax", ordered())
      .sample(CALL(a.amax(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(amax, a, 1))
      .gives({unsorted_matrix()}, {{5.0, 6.0}})
      .sample(CALL(a.amax({0, 2}, true)), {reals({3, 4, 5})})
      .pin(CALL(a.amax()), {{1.0, kNan, 2.0}}, {kNan})
      .rejects(ALL_FORMS(amax, a, 1), {reals({2, 0})})
      .fuses(1, 4);
  table.add("max", ordered())
      .sample(CALL(a.max(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(max, a, 1))
      .gives({unsorted_matrix()}, {{5.0, 6.0}, {1, 2}})
      .sample(CALL(a.max(0, true)), {reals({3, 4, 5})})
      .sample(CALL(a.max()), {reals({3, 4})})
      .spelled(ALL_FORMS(max, a))
      .gives({unsorted_matrix()}, {6.0})
      .rejects(ALL_FORMS(max, a, 1), {reals({2, 0})})
      .fuses(3, 5)
      .on_a_gpu(4);
  table.add("argmax", numbers())
      .sample(CALL(a.argmax(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(argmax, a, 1))
      .gives({unsorted_matrix()}, {{1, 2}})
      .sample(CALL(a.argmax()), {reals({3, 4, 5})})
      .spelled(ALL_FORMS(argmax, a))
      .gives({{2, 2, 2}}, {0})
      .gives({{1.0, kNan, kNan}}, {1})
      .rejects(ALL_FORMS(argmax, a), {reals({0})})
      .with_gradient(Gradient::none)
      .fuses(1, 3);
  table.add("amin", ordered())
      .sample(CALL(a.amin(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(amin, a, 1))
      .gives({unsorted_matrix()}, {{1.0, 2.0}})
      .sample(CALL(a.amin({0, 2}, true)), {reals({3, 4, 5})})
      .pin(CALL(a.amin()), {{1.0, kNan, 2.0}}, {kNan})
      .rejects(ALL_FORMS(amin, a, 1), {reals({2, 0})})
      .fuses(1, 4);
  table.add("min", ordered())
      .sample(CALL(a.min(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(min, a, 1))
      .gives({unsorted_matrix()}, {{1.0, 2.0}, {0, 1}})
      .sample(CALL(a.min(0, true)), {reals({3, 4, 5})})
      .sample(CALL(a.min()), {reals({3, 4})})
      .spelled(ALL_FORMS(min, a))
      .gives({unsorted_matrix()}, {1.0})
      .rejects(ALL_FORMS(min, a, 1), {reals({2, 0})})
      .fuses(3, 5)
      .on_a_gpu(4);
  table.add("argmin", numbers())
      .sample(CALL(a.argmin(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(argmin, a, 1))
      .gives({unsorted_matrix()}, {{0, 1}})
      .sample(CALL(a.argmin()), {reals({3, 4, 5})})
      .spelled(ALL_FORMS(argmin, a))
      .gives({{2, 2, 2}}, {0})
      .gives({{1.0, kNan, kNan}}, {1})
      .rejects(ALL_FORMS(argmin, a), {reals({0})})
      .with_gradient(Gradient::none)
      .fuses(1, 3);
  table.add("any", ordered())
      .sample(CALL(a.any(1)), {reals({19, 2})})
      .spelled(ALL_FORMS(any, a, 1))
      .gives({{{0, 0}, {0, 3}, {1, 2}}}, {{false, true, true}})
      .sample(CALL(a.any()), {reals({3, 4})})
      .spelled(ALL_FORMS(any, a))
      .gives({TensorData()}, {false})
      .rejects(ALL_FORMS(any, a, 1), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses(1, 2);
  table.add("all", ordered())
      .sample(CALL(a.all(1)), {reals({19, 2})})
      .spelled(ALL_FORMS(all, a, 1))
      .gives({{{0, 0}, {0, 3}, {1, 2}}}, {{false, false, true}})
      .sample(CALL(a.all()), {reals({3, 4})})
      .spelled(ALL_FORMS(all, a))
      .gives({TensorData()}, {true})
      .rejects(ALL_FORMS(all, a, 1), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses(1, 2);
}

void add_rowwise_ops(Table& table) {
  table.add("softmax", floats())
      .sample(CALL(a.softmax(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(softmax, a, 1))
      .gives({{{1000.0, 1001.0, -kInf}}}, {{{0.26894142, 0.73105858, 0.0}}})
      .also_on({reals({3, 4, 5})})
      .also_on({reals({3, 0})})
      .rejects(ALL_FORMS(softmax, a, 1), {reals({2})})
      .fuses(1, 5);
  table.add("log_softmax", floats())
      .sample(CALL(a.log_softmax(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(log_softmax, a, 1))
      .gives({{{1000.0, 1001.0, -kInf}}}, {{{-1.31326169, -0.31326169, -kInf}}})
      .also_on({reals({3, 4, 5})})
      .rejects(ALL_FORMS(log_softmax, a, 0), {typed(kInt64, {2})})
      .fuses(1, 5);
  table.add("cumsum", ordered())
      .sample(CALL(a.cumsum(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(cumsum, a, 1))
      .in_place(CALL(a.cumsum_(1)))
      .gives({unsorted_matrix()}, {{{1.0, 6.0, 9.0}, {4.0, 6.0, 12.0}}})
      .also_on({reals({3, 4, 5})})
      .also_on({reals({3, 0})})
      .rejects(ALL_FORMS(cumsum, a, 1), {reals({2})})
      .does_not_fuse();
  table.add("sort", ordered())
      .sample(CALL(a.sort()), {reals({5, 19})})
      .spelled(ALL_FORMS(sort, a))
      .gives({{2.0, kNan, 1.0, 2.0}}, {{1.0, 2.0, 2.0, kNan}, {2, 0, 3, 1}})
      .sample(CALL(a.sort(0, true)), {reals({4, 3, 2})})
      .spelled(ALL_FORMS(sort, a, 0, true))
      .gives({{1, 2, 2}}, {{2, 2, 1}, {1, 2, 0}})
      .rejects(ALL_FORMS(sort, a, 1), {reals({2})})
      .does_not_fuse();
  table.add("argsort", ordered())
      .sample(CALL(a.argsort()), {reals({5, 19})})
      .spelled(ALL_FORMS(argsort, a, true, -1, false))
      .gives({unsorted_matrix()}, {{{0, 2, 1}, {1, 0, 2}}})
      .rejects(ALL_FORMS(argsort, a, 1, false), {reals({2})})
      .with_gradient(Gradient::none)
      .does_not_fuse();
  table.add("topk", numbers())
      .sample(CALL(a.topk(2)), {reals({5, 19})})
      .spelled(ALL_FORMS(topk, a, 2))
      .gives({{1, 5, 3}}, {{5, 3}, {1, 2}})
      .sample(CALL(a.topk(1, 0, false)), {reals({4, 3})})
      .gives({{4, 1, 3}}, {{1}, {1}})
      .rejects(ALL_FORMS(topk, a, 3), {reals({2})})
      .does_not_fuse();
}

}  // namespace

Table reduction_rows() {
  Table table;
  add_sums(table);
  add_extremes(table);
  add_rowwise_ops(table);
  return table;
}

}  // namespace weft::op_table
