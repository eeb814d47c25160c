// Views, and copies that only move elements.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_reshapes(Table& table) {
  table.add("view", every_dtype())
      .sample(CALL(a.view({5, -1, 2})), {reals({5, 18})})
      .spelled(CALL(a.view_as(empty({5, 9, 2}))))
      .pin(CALL(a.view({3, 2})), {matrix()}, {{{1, 2}, {3, 4}, {5, 6}}})
      .rejects(CALL(a.view({4})), {reals({2, 3})})
      .rejects(CALL(a.t().view({6})), {reals({2, 3})})
      .aliases()
      .fuses(1, 3);
  table.add("reshape", every_dtype())
      .sample(CALL(a.reshape({6, -1})), {reals({4, 18})})
      .spelled(CALL(a.reshape_as(empty({6, 12}))))
      .pin(CALL(reshape(a.t(), {6})), {matrix()}, {{1, 4, 2, 5, 3, 6}})
      .rejects(CALL(a.reshape({-1, -1})), {reals({4})})
      .aliases()
      .fuses(1, 3);
  table.add("flatten", every_dtype())
      .sample(CALL(a.flatten(1)), {reals({3, 4, 5})})
      .spelled(CALL(flatten(a, 1, 2)))
      .pin(CALL(a.flatten()), {matrix()}, {{1, 2, 3, 4, 5, 6}})
      .pin(CALL(a.flatten()), {7}, {{7}})
      .rejects(CALL(a.flatten(1, 0)), {reals({2, 3})})
      .aliases()
      .fuses(1, 3);
  table.add("unflatten", every_dtype())
      .sample(CALL(a.unflatten(-1, {2, -1})), {reals({5, 18})})
      .spelled(CALL(unflatten(a, 1, {2, 9})))
      .gives({{1, 2, 3, 4, 5, 6}}, {matrix()})
      .rejects(CALL(a.unflatten(0, {2, 2})), {reals({5})})
      .aliases()
      .fuses(1, 3);
  table.add("squeeze", every_dtype())
      .sample(CALL(a.squeeze()), {reals({5, 1, 19, 1})})
      .spelled(ALL_FORMS(squeeze, a))
      .spelled(ALL_FORMS(squeeze, a, {1, 3}))
      .in_place(CALL(a.squeeze_()))
      .pin(CALL(a.squeeze(0)), {{{1, 2}}}, {{1, 2}})
      .pin(CALL(a.squeeze(0)), {matrix()}, {matrix()})
      .rejects(ALL_FORMS(squeeze, a, 2), {reals({2})})
      .aliases()
      .fuses();
  table.add("unsqueeze", every_dtype())
      .sample(CALL(a.unsqueeze(-1)), {reals({5, 19})})
      .spelled(ALL_FORMS(unsqueeze, a, 2))
      .in_place(CALL(a.unsqueeze_(2)))
      .gives({{1, 2}}, {{{1}, {2}}})
      .rejects(ALL_FORMS(unsqueeze, a, 2), {reals({2})})
      .aliases()
      .fuses();
  table.add("permute", every_dtype())
      .sample(CALL(a.permute({2, 0, 1})), {reals({3, 4, 5})})
      .spelled(CALL(permute(a, {-1, 0, 1})))
      .gives({{{{1, 2, 3}, {4, 5, 6}}}}, {{{{1, 4}}, {{2, 5}}, {{3, 6}}}})
      .rejects(CALL(a.permute({0, 0})), {reals({2, 3})})
      .aliases()
      .fuses(2, 3);
  table.add("transpose", every_dtype())
      .sample(CALL(a.transpose(0, -1)), {reals({3, 4, 5})})
      .spelled(ALL_FORMS(transpose, a, 2, 0))
      .in_place(CALL(a.transpose_(0, 2)))
      .gives({matrix()}, {{{1, 4}, {2, 5}, {3, 6}}})
      .rejects(ALL_FORMS(transpose, a, 0, 2), {reals({2, 3})})
      .aliases()
      .fuses(3, 3);
  table.add("t", every_dtype())
      .sample(CALL(a.t()), {reals({5, 19})})
      .spelled(ALL_FORMS(t, a))
      .in_place(CALL(a.t_()))
      .gives({matrix()}, {{{1, 4}, {2, 5}, {3, 6}}})
      .rejects(ALL_FORMS(t, a), {reals({2, 3, 4})})
      .aliases()
      .fuses(2, 3);
  table.add("mT", every_dtype())
      .sample(CALL(a.mT()), {reals({3, 4, 5})})
      .gives({matrix()}, {{{1, 4}, {2, 5}, {3, 6}}})
      .rejects(CALL(a.mT()), {reals({2})})
      .aliases()
      .fuses(2, 3);
  table.add("movedim", every_dtype())
      .sample(CALL(a.movedim(0, -1)), {reals({3, 4, 5})})
      .spelled(CALL(movedim(a, 0, 2)))
      .gives({{{{1, 2, 3}, {4, 5, 6}}}}, {{{{1}, {2}, {3}}, {{4}, {5}, {6}}}})
      .sample(CALL(movedim(a, {0, -1}, {2, 0})), {reals({2, 3, 4, 5})})
      .rejects(CALL(movedim(a, {0, 0}, {1, 0})), {reals({2, 2})})
      .rejects(CALL(a.movedim(0, 2)), {reals({2, 3})})
      .aliases()
      .fuses(3, 3);
  table.add("expand", every_dtype())
      .sample(CALL(a.expand({2, -1, 3})), {reals({5, 1})})
      .spelled(CALL(a.expand_as(empty({2, 5, 3}))))
      .gives({{{7}}}, {{{{7, 7, 7}}, {{7, 7, 7}}}})
      .rejects(CALL(a.expand({3})), {reals({2})})
      .aliases()
      .fuses(3, 3);
}

void add_parts(Table& table) {
  table.add("narrow", every_dtype())
      .sample(CALL(a.narrow(1, 1, 2)), {reals({5, 19})})
      .spelled(CALL(narrow(a, -1, -18, 2)))
      .gives({matrix()}, {{{2, 3}, {5, 6}}})
      .rejects(CALL(a.narrow(0, 1, 2)), {reals({2})})
      .aliases()
      .fuses(1, 3);
  table.add("slice", every_dtype())
      .sample(CALL(a.slice(1, 0, 100, 2)), {reals({5, 19})})
      .spelled(CALL(slice(a, 1, nullopt, nullopt, 2)))
      .gives({matrix()}, {{{1, 3}, {4, 6}}})
      .sample(CALL(a.slice(0, -3, -1)), {reals({5, 3})})
      .sample(CALL(a.slice(0, 3, 1)), {reals({5})})
      .rejects(CALL(a.slice(0, 0, 2, 0)), {reals({2})})
      .aliases()
      .fuses(3, 5)
      .on_a_gpu(4);
  table.add("select", every_dtype())
      .sample(CALL(a.select(1, -1)), {reals({5, 19})})
      .spelled(CALL(select(a, 1, 18)))
      .gives({matrix()}, {{3, 6}})
      .sample(CALL(a[1]), {reals({3, 4})})
      .spelled(CALL(a[tensor(1)]))
      .rejects(CALL(a.select(0, 2)), {reals({2})})
      .aliases()
      .fuses(1, 3);
  table.add("diagonal", every_dtype())
      .sample(CALL(a.diagonal(1)), {reals({5, 19})})
      .spelled(CALL(diagonal(a, 1)))
      .gives({matrix()}, {{2, 6}})
      .sample(CALL(a.diagonal(-1, 2, 0)), {reals({3, 4, 5})})
      .sample(CALL(a.diagonal(7)), {reals({2, 3})})
      .rejects(CALL(a.diagonal(0, 1, 1)), {reals({2, 3})})
      .aliases()
      .fuses(4, 7);
  table.add("detach", every_dtype())
      .sample(CALL(a.detach()), {reals({5, 19})})
      .spelled(CALL(a.data()))
      .in_place(CALL(a.detach_()))
      .gives({matrix()}, {matrix()})
      .with_gradient(Gradient::none)
      .aliases()
      .fuses();
}

void add_copies(Table& table) {
  table.add("clone", every_dtype())
      .sample(CALL(a.clone()), {reals({5, 19})})
      .spelled(CALL(a.to(a, false, true)))
      .gives({matrix()}, {matrix()})
      .fuses();
  table.add("contiguous", every_dtype())
      .sample(CALL(a.t().contiguous()), {reals({5, 19})})
      .gives({matrix()}, {{{1, 4}, {2, 5}, {3, 6}}})
      .fuses(3, 3);
  table.add("to", ordered())
      .sample(CALL(a.to(kFloat16).to(kFloat64)), {reals({5, 19})})
      .spelled(CALL(a.toType(kFloat16).type_as(empty({}, kFloat64))))
      .sample(CALL(a.to(kBFloat16).to(kFloat32).clone()), {reals({19})})
      .gives({{257.0, 1.00390625}}, {{256.0, 1.0}})
      .pin(CALL(a.to(kInt64)), {{-1.75, 2.75}}, {{-1, 2}})
      .pin(CALL(a.to(kUInt8).to(kInt64)), {{-1, 256}}, {{255, 0}})
      .pin(CALL(a.to(kBool)), {{0.0, 0.25, kNan}}, {{false, true, true}})
      .with_gradient(Gradient::rounded)
      .fuses();
  table.add("copy_", every_dtype())
      .sample(CALL(a.clone().copy_(b)), {reals({5, 19}), reals({5, 19})})
      .gives({matrix(), {7.5, 8.5, 9.5}}, {{{7, 8, 9}, {7, 8, 9}}})
      .also_on({reals({3, 4}), reals({3, 1})})
      .rejects(CALL(a.copy_(b)), {reals({2}), reals({3})})
      .rejects(CALL(a.expand({3}).copy_(b)), {reals({1}), reals({3})})
      .fuses(1, 2);
  table.add("fill_", every_dtype())
      .sample(CALL(a.clone().fill_(b)), {reals({5, 19}), reals({})})
      .pin(CALL(a.fill_(7)), {{1.0, 2.0}}, {{7.0, 7.0}})
      .pin(CALL(a.zero_()), {{kNan, 2.0}}, {{0.0, 0.0}})
      .rejects(CALL(a.fill_(a)), {reals({2})})
      .rejects(CALL(a.fill_(300)), {typed(kUInt8, {2})})
      .fuses(3, 4);
  table.add("repeat", every_dtype())
      .sample(CALL(a.repeat({2, 1, 2})), {reals({5, 19})})
      .gives({{1, 2}}, {{{{1, 2, 1, 2}}, {{1, 2, 1, 2}}}})
      .sample(CALL(a.repeat({0, 2})), {reals({2, 3})})
      .rejects(CALL(a.repeat({2})), {reals({2, 3})})
      .fuses(3, 5);
  table.add("tile", every_dtype())
      .sample(CALL(a.tile({2})), {reals({5, 19})})
      .spelled(CALL(tile(a, {1, 2})))
      .gives({{{1}, {2}}}, {{{1, 1}, {2, 2}}})
      .rejects(CALL(a.tile({-1})), {reals({2})})
      .fuses(1, 5);
  table.add("flip", every_dtype())
      .sample(CALL(a.flip({1})), {reals({5, 19})})
      .spelled(CALL(flip(a, {-1})))
      .gives({matrix()}, {{{3, 2, 1}, {6, 5, 4}}})
      .sample(CALL(a.flip({0, 2})), {reals({3, 4, 5})})
      .rejects(CALL(a.flip({0, 0})), {reals({2})})
      .fuses(1, 3);
  table.add("roll", every_dtype())
      .sample(CALL(a.roll({1}, {1})), {reals({5, 19})})
      .spelled(CALL(roll(a, {-18}, {1})))
      .gives({matrix()}, {{{3, 1, 2}, {6, 4, 5}}})
      .sample(CALL(a.roll({2})), {reals({3, 4})})
      .gives({matrix()}, {{{5, 6, 1}, {2, 3, 4}}})
      .rejects(CALL(a.roll({1, 2}, {0})), {reals({2})})
      .fuses(1, 4);
  table.add("tril", every_dtype())
      .sample(CALL(a.tril()), {reals({5, 19})})
      .spelled(ALL_FORMS(tril, a))
      .in_place(CALL(a.tril_()))
      .gives({matrix()}, {{{1, 0, 0}, {4, 5, 0}}})
      .sample(CALL(a.tril(-1)), {reals({2, 4, 3})})
      .spelled(ALL_FORMS(tril, a, -1))
      .rejects(ALL_FORMS(tril, a), {reals({2})})
      .fuses(1, 2);
  table.add("triu", every_dtype())
      .sample(CALL(a.triu(1)), {reals({5, 19})})
      .spelled(ALL_FORMS(triu, a, 1))
      .in_place(CALL(a.triu_(1)))
      .gives({matrix()}, {{{0, 2, 3}, {0, 0, 6}}})
      .rejects(ALL_FORMS(triu, a), {reals({2})})
      .fuses(1, 2);
  table.add("diag", every_dtype())
      .sample(CALL(a.diag(-1)), {reals({19})})
      .spelled(ALL_FORMS(diag, a, -1))
      .gives({{7}}, {{{0, 0}, {7, 0}}})
      .gives({matrix()}, {{4}})
      .also_on({reals({4, 5})})
      .rejects(ALL_FORMS(diag, a), {reals({2, 2, 2})})
      .fuses(3, 4);
  table.add("constant_pad_nd", every_dtype())
      .sample(CALL(constant_pad_nd(a, {1, 2}, 1)), {reals({5, 19})})
      .gives({{7}}, {{1, 7, 1, 1}})
      .sample(CALL(constant_pad_nd(a, {-1, 0, 0, 1})), {reals({2, 3, 4})})
      .gives({matrix()}, {{{2, 3}, {5, 6}, {0, 0}}})
      .rejects(CALL(constant_pad_nd(a, {1})), {reals({2})})
      .fuses(1, 4);
}

}  // namespace

Table view_rows() {
  Table table;
  add_reshapes(table);
  add_parts(table);
  add_copies(table);
  return table;
}

}  // namespace weft::op_table
