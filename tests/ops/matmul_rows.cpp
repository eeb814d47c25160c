// matmul and its variants.
#include "tests/ops/row.hpp"

namespace weft::op_table {

Table matmul_rows() {
  Table table;
  table.add("matmul", numbers())
      .sample(CALL(a.matmul(b)), {reals({7, 19}), reals({19, 5})})
      .spelled(ALL_FORMS(matmul, a, b))
      .gives({matrix(), {1, 0, -1}}, {{-2, -2}})
      .gives({{1, -1}, matrix()}, {{-3, -3, -3}})
      .also_on({reals({5}), reals({5})})
      .also_on({reals({2, 3, 4}), reals({4})})
      .also_on({reals({4}), reals({2, 4, 3})})
      .also_on({reals({2, 1, 3, 4}), reals({3, 4, 2})})
      .also_on({reals({3, 0}), reals({0, 2})})
      .rejects(ALL_FORMS(matmul, a, b), {reals({2, 3}), reals({2, 3})})
      .rejects(ALL_FORMS(matmul, a, b), {reals({2}), typed(kFloat64, {2})})
      .rejects(ALL_FORMS(matmul, a, a), {reals({})})
      .fuses(3, 8)
      .on_a_gpu(6);
  table.add("mm", numbers())
      .sample(CALL(a.mm(b)), {reals({7, 19}), reals({19, 5})})
      .spelled(ALL_FORMS(mm, a, b))
      .pin(CALL(a.mm(a.t())), {matrix()}, {{{14, 32}, {32, 77}}})
      .rejects(ALL_FORMS(mm, a, a), {reals({2})})
      .fuses(3, 8)
      .on_a_gpu(6);
  table.add("bmm", numbers())
      .sample(CALL(a.bmm(b)), {reals({3, 7, 9}), reals({3, 9, 5})})
      .spelled(ALL_FORMS(bmm, a, b))
      .gives({{{{1, 2}}, {{3, 4}}}, {{{1}, {1}}, {{2}, {0}}}}, {{{{3}}, {{6}}}})
      .rejects(ALL_FORMS(bmm, a, b), {reals({1, 2, 2}), reals({3, 2, 2})})
      .fuses(5, 8)
      .on_a_gpu(6);
  table.add("mv", numbers())
      .sample(CALL(a.mv(b)), {reals({7, 19}), reals({19})})
      .spelled(ALL_FORMS(mv, a, b))
      .gives({matrix(), {1, 1, 0}}, {{3, 9}})
      .rejects(ALL_FORMS(mv, a, a), {reals({2, 2})})
      .fuses(3, 8)
      .on_a_gpu(6);
  table.add("dot", numbers())
      .sample(CALL(a.dot(b)), {reals({19}), reals({19})})
      .spelled(ALL_FORMS(dot, a, b))
      .gives({{1, 2}, {3, 4}}, {11})
      .rejects(ALL_FORMS(dot, a, b), {reals({2}), reals({3})})
      .fuses(3, 4);
  table.add("outer", ordered())
      .sample(CALL(a.outer(b)), {reals({7}), reals({19})})
      .spelled(ALL_FORMS(outer, a, b))
      .gives({{1, 2}, {3, 4}}, {{{3, 4}, {6, 8}}})
      .rejects(ALL_FORMS(outer, a, a), {reals({2, 2})})
      .fuses(3, 5);
  table.add("addmm", numbers())
      .sample(CALL(a.addmm(b, c, 2, 3)), {reals({7, 5}), reals({7, 9}), reals({9, 5})})
      .spelled(ALL_FORMS(addmm, a, b, c, 2, 3))
      .in_place(CALL(a.addmm_(b, c, 2, 3)))
      .gives({{1}, {{1, 2}}, {{3}, {4}}}, {{{35}}})
      .also_on({reals({5}), reals({7, 9}), reals({9, 5})})
      .pin(CALL(a.addmm(b, b, 0)), {{kNan}, {{2.0}}}, {{{4.0}}})
      .rejects(ALL_FORMS(addmm, a, b, b), {reals({3}), reals({2, 2})})
      .fuses(3, 8)
      .on_a_gpu(6);
  table.add("baddbmm", numbers())
      .sample(CALL(a.baddbmm(b, c, 2, 3)), {reals({2, 7, 5}), reals({2, 7, 9}), reals({2, 9, 5})})
      .spelled(ALL_FORMS(baddbmm, a, b, c, 2, 3))
      .in_place(CALL(a.baddbmm_(b, c, 2, 3)))
      .gives({{1}, {{{1, 2}}}, {{{3}, {4}}}}, {{{{35}}}})
      .rejects(ALL_FORMS(baddbmm, a, a, a), {reals({2, 2})})
      .fuses(5, 8)
      .on_a_gpu(6);
  table.add("linear", floats())
      .sample(ALL_FORMS(linear, a, b, c), {reals({7, 19}), reals({5, 19}), reals({5})})
      .gives({{1.0, 2.0}, {{1.0, 1.0}, {0.0, 3.0}}, {0.5, -0.5}}, {{3.5, 5.5}})
      .sample(ALL_FORMS(linear, a, b), {reals({2, 3, 4}), reals({5, 4})})
      .rejects(ALL_FORMS(linear, a, b), {reals({2, 3}), reals({3, 2})})
      .fuses(4, 10)
      .on_a_gpu(6);
  table.add("einsum", numbers())
      .sample(CALL(einsum("ij,kj->ki", {a, b})), {reals({7, 19}), reals({5, 19})})
      .gives({matrix(), {{1, 0, 1}}}, {{{4, 10}}})
      .sample(CALL(einsum("...ij,j,i", {a, b, c})), {reals({2, 3, 4}), reals({4}), reals({3})})
      .sample(CALL(einsum("ii", {a})), {reals({3, 3})})
      .gives({{{1, 2}, {3, 4}}}, {5})
      .rejects(CALL(einsum("i->j", {a})), {reals({2})})
      .fuses(5, 8)
      .on_a_gpu(6);
  return table;
}

}  // namespace weft::op_table
