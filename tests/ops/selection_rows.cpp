// Ops whose results' sizes depend on values.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

using indexing::Slice;

TensorData checkered() { return {{true, false, true}, {false, true, false}}; }

Tensors all_three(const std::tuple<Tensor, Tensor, Tensor>& results) {
  return {std::get<0>(results), std::get<1>(results), std::get<2>(results)};
}

// So that values repeat.
Tensor coarse(const Tensor& input) { return input.is_floating_point() ? input.round() : input; }

void add_selections(Table& table) {
  table.add("masked_select", every_dtype())
      .sample(CALL(a.masked_select(b)), {reals({5, 19}), masks({5, 19})})
      .spelled(ALL_FORMS(masked_select, a, b))
      .gives({matrix(), checkered()}, {{1, 3, 5}})
      .gives({matrix(), {true, false, true}}, {{1, 3, 4, 6}})
      .gives({7, true}, {{7}})
      .also_on({reals({19}), masks({5, 19})})
      .also_on({reals({5, 1, 3}), masks({4, 1})})
      .also_on({reals({0, 3}), masks({3})})
      .rejects(ALL_FORMS(masked_select, a, a), {reals({2})})
      .rejects(ALL_FORMS(masked_select, a, b), {reals({2}), masks({3})})
      .does_not_fuse();
  table.add("masked_scatter", every_dtype())
      .sample(CALL(a.masked_scatter(b, c)), {reals({5, 19}), masks({5, 19}), reals({10, 10})})
      .spelled(ALL_FORMS(masked_scatter, a, b, c))
      .in_place(CALL(a.masked_scatter_(b, c)))
      .gives({matrix(), checkered(), {7, 8, 9, 0}}, {{{7, 2, 8}, {4, 9, 6}}})
      .also_on({reals({5, 3}), masks({3}), reals({15})})
      .rejects(ALL_FORMS(masked_scatter, a, a == a, b), {reals({3}), reals({2})})
      .rejects(ALL_FORMS(masked_scatter, a, a == a, b), {reals({3}), typed(kFloat16, {3})})
      .does_not_fuse();
  table.add("index", every_dtype())
      .sample(CALL(a.index({b})), {reals({9, 19}), masks({9})})
      .gives({matrix(), {false, true}}, {{{4, 5, 6}}})
      .gives({matrix(), checkered()}, {{1, 3, 5}})
      .also_on({reals({4, 5, 3}), masks({4, 5})})
      .sample(CALL(a.index({Slice(), b})), {reals({2, 4, 5, 3}), masks({4, 5})})
      .sample(CALL(a.index({b, tensor({1})})), {reals({9, 3}), masks({9})})
      .rejects(CALL(a.index({b})), {reals({2}), masks({3})})
      .does_not_fuse();
  table.add("index_put", every_dtype())
      .sample(CALL(a.index_put({b}, c.index({b}))), {reals({9, 19}), masks({9}), reals({9, 19})})
      .in_place(CALL(a.index_put_({b}, c.index({b}))))
      .also_on({reals({4, 5}), masks({4, 5}), reals({4, 5})})
      .sample(WEFT_ONLY_CALL(a.index_put({Slice(), b}, c.index({b}), true)), {reals({3, 9}), masks({9}), reals({9})})
      .pin(CALL(a.index_put({b}, c)), {matrix(), checkered(), {7, 8, 9}}, {{{7, 2, 8}, {4, 9, 6}}})
      .rejects(CALL(a.index_put({a == a}, b)), {reals({3}), reals({2})})
      .does_not_fuse();
  table.add("nonzero", every_dtype())
      .sample(ALL_FORMS(nonzero, where(b, a, zeros_like(a))), {reals({5, 19}), masks({5, 19})})
      .spelled(ALL_FORMS(stack, where(where(b, a, zeros_like(a))), 1))
      .also_on({reals({3, 4, 5}), masks({3, 4, 5})})
      .also_on({reals({40}), masks({40})})
      .pin(CALL(a.nonzero()), {checkered()}, {{{0, 0}, {0, 2}, {1, 1}}})
      .pin(CALL(argwhere(a)), {{0.0, kNan, -0.0, 0.5}}, {{{1}, {3}}})
      .with_gradient(Gradient::none)
      .does_not_fuse();
}

void add_counts(Table& table) {
  table.add("bincount", floats())
      .sample(CALL(bincount(b, a, 3)), {reals({50}), places({50}, 7)})
      .gives({{0.5, 1.0, 2.0}, {1, 0, 1}}, {{1.0, 2.5, 0.0}})
      .pin(CALL(a.bincount()), {{3, 0, 3}}, {{1, 0, 0, 2}})
      .rejects(CALL(bincount(a)), {reals({2})})
      .rejects(CALL(bincount(tensor({-1}))))
      .rejects(CALL(bincount(tensor({1}), a)), {reals({2})})
      .with_gradient(Gradient::none)
      .does_not_fuse();
  table.add("repeat_interleave", every_dtype())
      .sample(CALL(a.repeat_interleave(b, 0)), {reals({5, 19}), places({5}, 4)})
      .spelled(CALL(a.index_select(0, repeat_interleave(b))))
      .gives({{7, 8, 9}, {2, 0, 1}}, {{7, 7, 9}})
      .sample(CALL(a.repeat_interleave(b)), {reals({2, 3}), places({}, 4)})
      .sample(CALL(a.repeat_interleave(2, -1)), {reals({2, 3})})
      .gives({{7, 8}}, {{7, 7, 8, 8}})
      .rejects(CALL(a.repeat_interleave(tensor({1, -1}))), {reals({2})})
      .rejects(CALL(a.repeat_interleave(tensor({1, 1, 1}))), {reals({2})})
      .rejects(CALL(a.repeat_interleave(tensor({1, 2}), 0, 4)), {reals({2})})
      .rejects(CALL(a.repeat_interleave(-1)), {reals({2})})
      .does_not_fuse();
  table.add("unique", ordered())
      .sample(CALL(all_three(_unique2(coarse(a), true, true, true))), {reals({5, 19})})
      .gives({{{3, 1}, {3, 2}}}, {{1, 2, 3}, {{2, 0}, {2, 1}}, {1, 1, 2}})
      .also_on({reals({0})})
      .sample(CALL(all_three(unique_dim(coarse(a), 1, true, true, true))), {reals({2, 19})})
      .gives({{{2, 1, 2, 1}, {5, 6, 5, 4}}}, {{{1, 1, 2}, {4, 6, 5}}, {2, 1, 2, 0}, {1, 1, 2}})
      .sample(CALL(all_three(unique_consecutive(coarse(a), true, true))), {reals({40})})
      .gives({{3, 3, 1, 3}}, {{3, 1, 3}, {0, 0, 1, 2}, {2, 1, 1}})
      .pin(WEFT_ONLY_CALL(unique(a)), {{kNan, 1.0, kNan, 1.0}}, {{1.0, kNan, kNan}})
      .with_gradient(Gradient::none)
      .does_not_fuse();
}

void add_splits_by_values(Table& table) {
  table.add("split_with_sizes", every_dtype())
      .sample(WEFT_ONLY_CALL(a.split_with_sizes(cat({b, 19 - b.sum(0, true)}), 1)), {reals({5, 19}), places({2}, 9)})
      .pin(CALL(split_with_sizes(a, b)), {{7, 8, 9}, {1, 2}}, {{7}, {8, 9}})
      .rejects(WEFT_ONLY_CALL(a.split_with_sizes(tensor({1, 1}))), {reals({3})})
      .rejects(WEFT_ONLY_CALL(a.split_with_sizes(tensor({2}))), {reals({3})})
      .rejects(WEFT_ONLY_CALL(a.split_with_sizes(a)), {reals({3})})
      .aliases()
      .does_not_fuse();
  table.add("tensor_split", every_dtype())
      .sample(CALL(a.tensor_split(b - 20, 1)), {reals({5, 19}), places({3}, 42)})
      .pin(CALL(tensor_split(a, b)), {{6, 7, 8, 9}, {1, -1}}, {{6}, {7, 8}, {9}})
      .pin(CALL(a.tensor_split(b)), {{7, 8, 9}, 2}, {{7, 8}, {9}})
      .rejects(CALL(a.tensor_split(a)), {reals({3})})
      .aliases()
      .does_not_fuse();
  table.add("narrow", every_dtype())
      .sample(CALL(a.narrow(1, b, 4)), {reals({5, 19}), places({}, 16)})
      .pin(CALL(narrow(a, 0, b, 2)), {{6, 7, 8, 9}, -3}, {{7, 8}})
      .rejects(CALL(a.narrow(0, tensor(2), 2)), {reals({3})})
      .rejects(CALL(a.narrow(0, tensor({0}), 2)), {reals({3})})
      .aliases()
      .does_not_fuse();
}

}  // namespace

Table selection_rows() {
  Table table;
  add_selections(table);
  add_counts(table);
  add_splits_by_values(table);
  return table;
}

}  // namespace weft::op_table
