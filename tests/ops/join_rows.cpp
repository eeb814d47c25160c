// Splits and joins.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_splits(Table& table) {
  table.add("split", every_dtype())
      .sample(CALL(a.split(2, 1)), {reals({19, 5})})
      .spelled(CALL(split(a, 2, -1)))
      .gives({matrix()}, {{{1, 2}, {4, 5}}, {{3}, {6}}})
      .also_on({reals({2, 0})})
      .sample(CALL(a.split({1, 0, 2})), {reals({3, 4})})
      .rejects(CALL(a.split(0)), {reals({2})})
      .rejects(CALL(a.split(1)), {reals({})})
      .aliases()
      .fuses(1, 3);
  table.add("split_with_sizes", every_dtype())
      .sample(CALL(a.split_with_sizes({4, 0, 15}, -1)), {reals({5, 19})})
      .spelled(CALL(split_with_sizes(a, {4, 0, 15}, 1)))
      .pin(CALL(a.split_with_sizes({1, 2})), {{1, 2, 3}}, {{1}, {2, 3}})
      .sample(CALL(a.split_with_sizes({1, 2, 1}, 1)[1]), {reals({2, 4, 3})})
      .rejects(CALL(a.split_with_sizes({1, 1})), {reals({3})})
      .rejects(CALL(a.split_with_sizes({4, -1})), {reals({3})})
      .aliases()
      .fuses(1, 3);
  table.add("chunk", every_dtype())
      .sample(CALL(a.chunk(3, -1)), {reals({5, 19})})
      .spelled(CALL(chunk(a, 3, 1)))
      .gives({{1, 2, 3, 4}}, {{1, 2}, {3, 4}})
      .also_on({reals({2, 0})})
      .rejects(CALL(a.chunk(0)), {reals({2})})
      .aliases()
      .fuses(1, 3);
  table.add("tensor_split", every_dtype())
      .sample(CALL(a.tensor_split(3, -1)), {reals({5, 19})})
      .spelled(CALL(tensor_split(a, 3, 1)))
      .gives({{1, 2, 3, 4}}, {{1, 2}, {3}, {4}})
      .sample(CALL(a.tensor_split({1, -1})), {reals({5, 3})})
      .gives({{1, 2, 3, 4}}, {{1}, {2, 3}, {4}})
      .sample(CALL(a.tensor_split({3, 1, 9})), {reals({5})})
      .rejects(CALL(a.tensor_split(0)), {reals({2})})
      .aliases()
      .fuses(1, 3);
  table.add("split_along", every_dtype())
      .sample(WEFT_ONLY_CALL(split_along(a, -1, 1)), {reals({5, 19})})
      .gives({{1, 2, 3}}, {{1}, {2, 3}})
      .rejects(WEFT_ONLY_CALL(split_along(a, 0, 3)), {reals({2})})
      .aliases()
      .fuses(1, 2);
  table.add("unbind", every_dtype())
      .sample(CALL(a.unbind(1)), {reals({19, 3})})
      .spelled(CALL(unbind(a, -1)))
      .gives({matrix()}, {{1, 4}, {2, 5}, {3, 6}})
      .sample(CALL(a.unbind()), {reals({3})})
      .rejects(CALL(a.unbind(1)), {reals({2})})
      .aliases()
      .fuses(1, 3);
}

void add_joins(Table& table) {
  table.add("cat", every_dtype())
      .sample(ALL_FORMS(cat, {a, b}, -1), {reals({5, 19}), reals({5, 7})})
      .spelled(ALL_FORMS(concat, {a, b}, 1))
      .gives({{1, 2}, {0.5}}, {{1.0, 2.0, 0.5}})
      .also_on({reals({2, 3}), reals({0})})
      .also_on({reals({2, 3}), masks({2, 1})})
      .sample(ALL_FORMS(cat, {b, a, c, b}, 1), {reals({2, 3, 4}), reals({2, 1, 4}), reals({2, 0, 4})})
      .sample(ALL_FORMS(cat, {a, b}, 1), {reals({2, 3, 2, 4}), reals({2, 2, 2, 4})})
      .keeps_channels_last()
      .rejects(ALL_FORMS(cat, {a, b}), {reals({2, 3}), reals({2, 4})})
      .rejects(ALL_FORMS(cat, {a, a}), {reals({})})
      .rejects(ALL_FORMS(cat, Tensors()))
      .fuses(1, 2);
  table.add("stack", every_dtype())
      .sample(ALL_FORMS(stack, {a, b}, -1), {reals({5, 19}), reals({5, 19})})
      .gives({{1, 2}, {3, 4}}, {{{1, 3}, {2, 4}}})
      .also_on({reals({}), reals({})})
      .sample(ALL_FORMS(stack, {a, b, a}, 1), {reals({3, 4}), reals({3, 4})})
      .rejects(ALL_FORMS(stack, {a, b}), {reals({2}), reals({3})})
      .rejects(ALL_FORMS(stack, {a}, 2), {reals({2})})
      .fuses(1, 2);
  table.add("hstack", every_dtype())
      .sample(ALL_FORMS(hstack, {a, b}), {reals({5, 19}), reals({5, 7})})
      .gives({{1, 2}, 3}, {{1, 2, 3}})
      .gives({{{1}, {4}}, {{2, 3}, {5, 6}}}, {matrix()})
      .rejects(ALL_FORMS(hstack, {a, b}), {reals({2, 3}), reals({3, 3})})
      .fuses(1, 2);
  table.add("vstack", every_dtype())
      .sample(ALL_FORMS(vstack, {a, b}), {reals({5, 19}), reals({19})})
      .gives({{1, 2, 3}, {4, 5, 6}}, {matrix()})
      .rejects(ALL_FORMS(vstack, {a, b}), {reals({2}), reals({3})})
      .fuses(1, 2);
}

}  // namespace

Table join_rows() {
  Table table;
  add_splits(table);
  add_joins(table);
  return table;
}

}  // namespace weft::op_table
