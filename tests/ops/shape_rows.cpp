// Strided views, NumPy's shorthands for shapes, and contractions.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_strided_views(Table& table) {
  table.add("unfold", ordered())
      .sample(CALL(a.unfold(1, 3, 2)), {reals({4, 9, 2})})
      .gives({{{1, 2, 3, 4, 5, 6}}}, {{{{1, 2, 3}, {3, 4, 5}}}})
      .sample(CALL(a.unfold(0, 2, 2)), {reals({5, 3})})
      .rejects(CALL(a.unfold(0, 3, 1)), {reals({2})})
      .aliases()
      .fuses(3, 8)
      .on_a_gpu(4);
  table.add("as_strided_", {kFloat64})
      .sample(ALL_FORMS(as_strided, a, {1, 1}, {1, 1}), {reals({1})})
      .gives({{7}}, {{{7}}})
      .aliases()
      .does_not_fuse();
  table.add("as_strided", ordered())
      .sample(CALL(as_strided(a.clone(MemoryFormat::Contiguous), {3, 2}, {2, 3}, 1)), {reals({3, 4})})
      .pin(CALL(as_strided(a[1], {2, 2}, {1, 3}, 0)), {matrix()}, {{{1, 4}, {2, 5}}})
      .rejects(CALL(as_strided(a, {3}, {2})), {reals({4})})
      .rejects(CALL(as_strided(a, {3}, {-1})), {reals({4})})
      .fuses(4, 6);
}

void add_shorthands(Table& table) {
  table.add("atleast_3d", floats())
      .sample(CALL(atleast_3d(a)), {reals({5, 19})})
      .gives({{1, 2}}, {{{{1}, {2}}}})
      .sample(CALL(atleast_2d(atleast_1d(a))), {reals({})})
      .aliases()
      .fuses();
  table.add("broadcast_tensors", floats())
      .sample(CALL(broadcast_tensors({a * 2, b})), {reals({5, 1}), reals({19})})
      .gives({{{1}, {2}}, {3, 4}}, {{{2, 2}, {4, 4}}, {{3, 4}, {3, 4}}})
      .sample(CALL(broadcast_to(a * 2, {2, 3})), {reals({3})})
      .rejects(CALL(broadcast_tensors({a, b})), {reals({2}), reals({3})})
      .fuses(3, 6);
  table.add("dstack", floats())
      .sample(ALL_FORMS(dstack, {a, b}), {reals({5, 19}), reals({5, 19})})
      .gives({{1, 2}, {3, 4}}, {{{{1, 3}, {2, 4}}}})
      .sample(ALL_FORMS(column_stack, {a, b}), {reals({3}), reals({3, 2})})
      .gives({{1, 2}, {3, 4}}, {{{1, 3}, {2, 4}}})
      .sample(CALL(row_stack({a, a})), {reals({1, 3})})
      .spelled(CALL(concatenate({a, a})))
      .fuses();
  table.add("block_diag", floats())
      .sample(CALL(block_diag({a, b})), {reals({5, 4}), reals({3})})
      .gives({{{1}, {2}}, {3, 4}}, {{{1, 0, 0}, {2, 0, 0}, {0, 3, 4}}})
      .fuses(1, 4);
  table.add("cartesian_prod", floats())
      .sample(CALL(cartesian_prod({a, b})), {reals({5}), reals({3})})
      .gives({{1, 2}, {3, 4}}, {{{1, 3}, {1, 4}, {2, 3}, {2, 4}}})
      .fuses(3, 8);
  table.add("rot90", floats())
      .sample(ALL_FORMS(rot90, a), {reals({5, 19})})
      .gives({matrix()}, {{{3, 6}, {2, 5}, {1, 4}}})
      .sample(ALL_FORMS(rot90, a, -1), {reals({2, 3})})
      .sample(ALL_FORMS(rot90, a, 2), {reals({2, 3})})
      .spelled(CALL(fliplr(flipud(a))))
      .rejects(ALL_FORMS(rot90, a), {reals({2})})
      .fuses(2, 3);
  table.add("diag_embed", floats())
      .sample(ALL_FORMS(diag_embed, a, 1), {reals({5, 4})})
      .gives({{1, 2}}, {{{0, 1, 0}, {0, 0, 2}, {0, 0, 0}}})
      .sample(ALL_FORMS(diag_embed, a, -1, 2, 0), {reals({2, 3})})
      .sample(CALL(diagflat(ravel(a))), {reals({2, 2})})
      .rejects(ALL_FORMS(diag_embed, a, 0, 1, 1), {reals({2})})
      .fuses(2, 8);
  table.add("take", floats())
      .sample(ALL_FORMS(take, a, b), {reals({5, 19}), places({3, 4}, 95)})
      .gives({matrix(), {4, -1}}, {{5, 6}})
      .sample(ALL_FORMS(take_along_dim, a, b, 1), {reals({3, 5}), places({1, 4}, 5)})
      .pin(CALL(take_along_dim(a, b, 1)), {matrix(), {{2}}}, {{{3}, {6}}})
      .rejects(ALL_FORMS(take, a, b + 2), {reals({2}), places({2}, 2)})
      .fuses(4, 4);
  table.add("logspace", floats())
      .sample(CALL(a * logspace(0, 1, 19, 10, a.options())), {reals({5, 19})})
      .pin(CALL(logspace(0, 3, 4, 2)), {}, {{1.0, 2.0, 4.0, 8.0}})
      .fuses(2, 2);
  table.add("tril_indices", integers())
      .sample(CALL(tril_indices(4, 3, -1) + a), {reals({1})})
      .sample(CALL(triu_indices(3, 5, 1) + a), {reals({1})})
      .pin(CALL(tril_indices(2, 2)), {}, {{{0, 1, 1}, {0, 0, 1}}})
      .pin(CALL(triu_indices(2, 3, 1)), {}, {{{0, 0, 1}, {1, 2, 2}}})
      .fuses(2, 2);
}

void add_pieces_and_diagonals(Table& table) {
  table.add("hsplit", floats())
      .sample(CALL(hsplit(a, 2)), {reals({5, 18})})
      .gives({{{1, 2}, {3, 4}}}, {{{1}, {3}}, {{2}, {4}}})
      .sample(CALL(hsplit(a, {1, 3})), {reals({5})})
      .sample(CALL(vsplit(a, 2)), {reals({4, 3})})
      .sample(CALL(dsplit(a, {1, 2})), {reals({2, 2, 3})})
      .rejects(CALL(hsplit(a, 2)), {reals({2, 3})})
      .aliases()
      .fuses(1, 2);
  table.add("select_scatter", floats())
      .sample(CALL(select_scatter(a, b, 0, 1)), {reals({5, 19}), reals({19})})
      .gives({matrix(), {7, 8, 9}}, {{{1, 2, 3}, {7, 8, 9}}})
      .sample(CALL(slice_scatter(a, b, 1, 1, 5, 2)), {reals({3, 6}), reals({3, 2})})
      .sample(CALL(diagonal_scatter(a, b, 1)), {reals({3, 3}), reals({2})})
      .rejects(CALL(select_scatter(a, b, 0, 0)), {reals({2, 3}), reals({1})})
      .fuses(1, 4);
  table.add("fill_diagonal_", floats())
      .sample(CALL((a * 2).fill_diagonal_(5)), {reals({5, 19})})
      .gives({matrix()}, {{{5, 4, 6}, {8, 5, 12}}})
      .sample(CALL((a * 2).fill_diagonal_(5)), {reals({3, 3, 3})})
      .sample(CALL((a * 2).contiguous().fill_diagonal_(5, true)), {reals({8, 3})})
      .rejects(CALL(a.detach().fill_diagonal_(0)), {reals({2, 2, 3})})
      .fuses(2, 4);
  table.add("sum_to_size", floats())
      .sample(CALL(a.sum_to_size({1, 19})), {reals({2, 5, 19})})
      .pin(CALL(a.sum_to_size({2, 1})), {matrix()}, {{{6}, {15}}})
      .rejects(CALL(a.sum_to_size({2})), {reals({2, 3})})
      .fuses(3, 3);
}

void add_contractions(Table& table) {
  table.add("addmv", floats())
      .sample(ALL_FORMS(addmv, a, b, c, 2, 3), {reals({5}), reals({5, 7}), reals({7})})
      .gives({{1.0}, {{1.0, 2.0}}, {3.0, 4.0}}, {{35.0}})
      .rejects(ALL_FORMS(addmv, a, b, a), {reals({2}), reals({2, 3})})
      .fuses(3, 7)
      .on_a_gpu(5);
  table.add("addr", floats())
      .sample(ALL_FORMS(addr, a, b, c, 2, 3), {reals({5, 7}), reals({5}), reals({7})})
      .gives({{{1.0, 0.0}}, {2.0}, {3.0, 4.0}}, {{{20.0, 24.0}}})
      .sample(CALL(ger(a, b)), {reals({2}), reals({3})})
      .fuses(3, 7);
  table.add("addbmm", floats())
      .sample(ALL_FORMS(addbmm, a, b, c), {reals({5, 7}), reals({2, 5, 3}), reals({2, 3, 7})})
      .gives({{{1.0}}, {{{2.0}}, {{3.0}}}, {{{4.0}}, {{5.0}}}}, {{{24.0}}})
      .fuses(5, 9)
      .on_a_gpu(6);
  table.add("tensordot", floats())
      .sample(ALL_FORMS(tensordot, a, b, IntArrayRef({2, 0}), IntArrayRef({0, 1})),
              {reals({3, 5, 4}), reals({4, 3, 2})})
      .sample(ALL_FORMS(inner, a, b), {reals({2, 3}), reals({4, 3})})
      .gives({{1.0, 2.0}, {3.0, 4.0}}, {11.0})
      .rejects(ALL_FORMS(tensordot, a, b, 0, 0), {reals({2}), reals({3})})
      .fuses(5, 9)
      .on_a_gpu(6);
  table.add("kron", floats())
      .sample(ALL_FORMS(kron, a, b), {reals({2, 3}), reals({2, 4, 2})})
      .gives({{1, 2}, {{1, 10}}}, {{{1, 10, 2, 20}}})
      .fuses(5, 7);
  table.add("bilinear", floats())
      .sample(CALL(bilinear(a, b, c, d)), {reals({5, 3}), reals({5, 4}), reals({2, 3, 4}), reals({2})})
      .gives({{1.0, 2.0}, {3.0}, {{{1.0}, {10.0}}}, {0.5}}, {{63.5}})
      .rejects(CALL(bilinear(a, a, b)), {reals({2}), reals({1, 2, 3})})
      .fuses(6, 16);
  table.add("cross", floats())
      .sample(ALL_FORMS(cross, a, b, 1), {reals({19, 3}), reals({19, 3})})
      .spelled(ALL_FORMS(linalg_cross, a, b))
      .gives({{{1.0, 0.0, 0.0}}, {{0.0, 1.0, 0.0}}}, {{{0.0, 0.0, 1.0}}})
      .rejects(ALL_FORMS(cross, a, a, 0), {reals({2})})
      .fuses();
}

}  // namespace

Table shape_rows() {
  Table table;
  add_strided_views(table);
  add_shorthands(table);
  add_pieces_and_diagonals(table);
  add_contractions(table);
  return table;
}

}  // namespace weft::op_table
