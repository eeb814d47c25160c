// Reading and writing by index.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

using indexing::Ellipsis;
using indexing::None;
using indexing::Slice;

void add_reads(Table& table) {
  table.add("index_select", every_dtype())
      .sample(CALL(a.index_select(1, b)), {reals({5, 19}), places({7}, 19)})
      .spelled(ALL_FORMS(index_select, a, -1, b))
      .gives({matrix(), {2, 0, 2}}, {{{3, 1, 3}, {6, 4, 6}}})
      .also_on({reals({2, 3, 4}), places({5}, 3)})
      .also_on({reals({2, 3}), places({0}, 3)})
      .rejects(ALL_FORMS(index_select, a, 0, tensor({2})), {reals({2})})
      .rejects(ALL_FORMS(index_select, a, 0, a), {reals({2})})
      .fuses(4, 5);
  table.add("gather", every_dtype())
      .sample(CALL(a.gather(1, b)), {reals({5, 19}), places({5, 7}, 19)})
      .spelled(ALL_FORMS(gather, a, -1, b))
      .gives({matrix(), {{2, 2}, {0, 1}}}, {{{3, 3}, {4, 5}}})
      .also_on({reals({3, 3, 4}), places({2, 5, 3}, 3)})
      .rejects(ALL_FORMS(gather, a, 0, tensor({-1})), {reals({2})})
      .rejects(ALL_FORMS(gather, a, 0, b), {reals({2, 2}), places({2}, 2)})
      .fuses(3, 4)
      .on_a_gpu(4);
  table.add("index", every_dtype())
      .sample(CALL(a.index({b, c})), {reals({5, 19}), places({7}, 5), places({7}, 19)})
      .gives({matrix(), {0, -1}, {2, 0}}, {{3, 4}})
      .sample(CALL(a.index({b, Slice(), c})), {reals({3, 4, 5}), places({2, 1}, 3), places({6}, 5)})
      .sample(CALL(a.index({Ellipsis, b})), {reals({3, 9}), masks({9})})
      .gives({matrix(), {true, false, true}}, {{{1, 3}, {4, 6}}})
      .rejects(CALL(a.index({tensor({2})})), {reals({2})})
      .rejects(CALL(a.index({0, 0})), {reals({2})})
      .fuses(4, 4);
  table.add("index", every_dtype())
      .sample(CALL(a.index({-1, None, Slice(None, None, 2)})), {reals({5, 19})})
      .gives({matrix()}, {{{4, 6}}})
      .aliases()
      .fuses(4, 6);
  table.add("embedding", floats())
      .sample(CALL(embedding(a, b)), {reals({5, 19}), places({2, 7}, 5)})
      .gives({matrix(), {1, 0}}, {{{4, 5, 6}, {1, 2, 3}}})
      .pin(CALL(autograd::grad({embedding(a.requires_grad_(), b, 0).sum()}, {a})), {{{1.0}, {2.0}}, {0, 1, 1}},
           {{{0.0}, {2.0}}})
      .rejects(CALL(embedding(a, tensor({2}))), {reals({2, 2})})
      .fuses(4, 5);
  table.add("embedding_bag", floats())
      .sample(CALL(std::get<0>(embedding_bag(a, b, tensor({0, 2, 2, 6})))), {reals({5, 19}), places({7}, 5)})
      .sample(CALL(std::get<0>(embedding_bag(a, b, tensor({0, 2, 2, 7}), false, 1, false, {}, true, 3))),
              {reals({5, 3}), places({7}, 5)})
      .sample(CALL(std::get<0>(embedding_bag(a, b, tensor({0, 2, 2, 6}), false, 2, false, {}, false, 1))),
              {reals({5, 3}), places({7}, 5)})
      .sample(CALL(std::get<0>(embedding_bag(a, b, tensor({0, 2}), false, 0, false, c))),
              {reals({5, 3}), places({7}, 5), reals({7})})
      .pin(CALL(std::get<0>(embedding_bag(a, b, tensor({0, 2}), false, 0, false, c))),
           {{{1.0}, {4.0}}, {0, 1, 1}, {1.0, 2.0, 3.0}}, {{{9.0}, {12.0}}})
      .rejects(CALL(std::get<0>(embedding_bag(a, tensor({0, 1}), tensor({1})))), {reals({2, 2})})
      .rejects(CALL(std::get<0>(embedding_bag(a, tensor({0, 1}), tensor({0, 3})))), {reals({2, 2})})
      .does_not_fuse();
  table.add("one_hot", {kInt64})
      .sample(CALL(one_hot(a, 19)), {places({5}, 19)})
      .pin(CALL(one_hot(a)), {{2, 0}}, {{{0, 0, 1}, {1, 0, 0}}})
      .rejects(CALL(one_hot(tensor({2}), 2)))
      .fuses(1, 2);
}

void add_writes(Table& table) {
  table.add("index_put", every_dtype())
      .sample(CALL(a.index_put({b}, c, true)), {reals({5, 19}), places({7}, 5), reals({7, 19})})
      .in_place(CALL(a.index_put_({b}, c, true)))
      .gives({{1, 2}, {1, 1}, {10, 20}}, {{1, 32}})
      .sample(CALL(a.index_put({tensor({2, 0})}, b)), {reals({3, 4}), reals({4})})
      .sample(WEFT_ONLY_CALL(a.index_put({b}, 1)), {reals({3, 4}), masks({3, 4})})
      .gives({{5, 6}, {false, true}}, {{5, 1}})
      .sample(WEFT_ONLY_CALL(a.index_put({Slice(), 1}, b)), {reals({3, 4}), reals({3})})
      .in_place(CALL(a.index_put_({Slice(), 1}, b)))
      .rejects(CALL(a.index_put({tensor({0, 1})}, b)), {reals({2}), reals({3})})
      .fuses(4, 6);
  table.add("scatter", every_dtype())
      .sample(CALL(a.scatter(1, tensor({{2, 0}, {1, 2}}), b)), {reals({5, 19}), reals({3, 4})})
      .in_place(CALL(a.scatter_(1, tensor({{2, 0}, {1, 2}}), b)))
      .gives({matrix(), {{7, 8}, {9, 0}}}, {{{8, 2, 7}, {4, 9, 0}}})
      .sample(CALL(a.scatter(0, b, 1)), {reals({5, 3}), places({2, 3}, 5)})
      .spelled(ALL_FORMS(scatter, a, 0, b, 1))
      .rejects(ALL_FORMS(scatter, a, 0, tensor({2}), 1), {reals({2})})
      .does_not_fuse();
  table.add("scatter_add", ordered())
      .sample(CALL(a.scatter_add(1, b, c)), {reals({5, 19}), places({5, 7}, 19), reals({5, 7})})
      .spelled(ALL_FORMS(scatter_add, a, 1, b, c))
      .in_place(CALL(a.scatter_add_(1, b, c)))
      .gives({matrix(), {{0, 0}}, {{10, 20}}}, {{{31, 2, 3}, {4, 5, 6}}})
      .rejects(ALL_FORMS(scatter_add, a, 0, tensor({0, 2}), a), {reals({2})})
      .fuses(3, 6)
      .on_a_gpu(4);
  table.add("scatter_reduce", numbers())
      .sample(CALL(a.scatter_reduce(1, b, c, "amax")), {reals({5, 19}), places({5, 7}, 19), reals({5, 7})})
      .spelled(ALL_FORMS(scatter_reduce, a, 1, b, c, "amax"))
      .in_place(CALL(a.scatter_reduce_(1, b, c, "amax")))
      .gives({matrix(), {{0, 0, 1}}, {{10, 20, 1}}}, {{{20, 2, 3}, {4, 5, 6}}})
      .sample(CALL(a.scatter_reduce(0, b, c, "amin", false)), {reals({5, 3}), places({7, 3}, 5), reals({7, 3})})
      .gives({{1, 2}, {0, 0}, {10, 20}}, {{10, 2}})
      .sample(CALL(a.scatter_reduce(0, b, c, "sum", false)), {reals({5, 3}), places({7, 3}, 5), reals({7, 3})})
      .gives({{1, 2}, {0, 0}, {10, 20}}, {{30, 2}})
      .sample(CALL(a.scatter_reduce(0, b, c, "mean")), {reals({5, 3}), places({7, 3}, 5), reals({7, 3})})
      .gives({{3, 2}, {0, 0}, {10, 20}}, {{11, 2}})
      .sample(CALL(a.scatter_reduce(0, b, c, "mean", false)), {reals({5, 3}), places({7, 3}, 5), reals({7, 3})})
      .sample(CALL(a.scatter_reduce(0, b, c, "prod")), {reals({5, 3}), places({7, 3}, 5), reals({7, 3})})
      .gives({{3, 2}, {0, 0}, {4, 5}}, {{60, 2}})
      .pin(CALL(autograd::grad({a.scatter_reduce(0, b, c.requires_grad_(), "prod").sum()}, {c})),
           {{3.0, 2.0}, {0, 0, 1, 1}, {0.0, 5.0, 0.0, 0.0}}, {{15.0, 0.0, 0.0, 0.0}})
      .pin(CALL(autograd::grad({a.scatter_reduce(0, b, c.requires_grad_(), "amax").sum()}, {c})),
           {{5.0, 2.0}, {0, 1, 1}, {5.0, 3.0, 3.0}}, {{0.5, 0.5, 0.5}})
      .pin(CALL(a.scatter_reduce(0, b, c, "amin")), {{1.0, kNan}, {0, 0, 1}, {kNan, 0.0, 0.0}}, {{kNan, kNan}})
      .rejects(ALL_FORMS(scatter_reduce, a, 0, tensor({0, 2}), a, "amax"), {reals({2})})
      .rejects(ALL_FORMS(scatter_reduce, a, 0, tensor({0, 1}), a, "median"), {reals({2})})
      .does_not_fuse();
  table.add("index_add", numbers())
      .sample(CALL(a.index_add(0, b, c, 2)), {reals({5, 19}), places({7}, 5), reals({7, 19})})
      .spelled(ALL_FORMS(index_add, a, 0, b, c, 2))
      .in_place(CALL(a.index_add_(0, b, c, 2)))
      .gives({{1, 2}, {1, 1}, {10, 20}}, {{1, 62}})
      .rejects(ALL_FORMS(index_add, a, 0, tensor({0}), a), {reals({2})})
      .fuses(4, 6);
  table.add("index_copy", every_dtype())
      .sample(CALL(a.index_copy(1, tensor({2, 0}), b)), {reals({5, 19}), reals({5, 2})})
      .spelled(ALL_FORMS(index_copy, a, 1, tensor({2, 0}), b))
      .in_place(CALL(a.index_copy_(1, tensor({2, 0}), b)))
      .gives({matrix(), {{7, 8}, {9, 0}}}, {{{8, 2, 7}, {0, 5, 9}}})
      .rejects(ALL_FORMS(index_copy, a, 0, tensor({0, 2}), a), {reals({2})})
      .does_not_fuse();
  table.add("index_fill", every_dtype())
      .sample(CALL(a.index_fill(1, b, 1)), {reals({5, 19}), places({7}, 19)})
      .spelled(ALL_FORMS(index_fill, a, 1, b, 1))
      .in_place(CALL(a.index_fill_(1, b, 1)))
      .gives({matrix(), {1}}, {{{1, 1, 3}, {4, 1, 6}}})
      .rejects(ALL_FORMS(index_fill, a, 0, tensor({2}), 1), {reals({2})})
      .fuses(5, 8);
}

}  // namespace

Table indexing_rows() {
  Table table;
  add_reads(table);
  add_writes(table);
  return table;
}

}  // namespace weft::op_table
