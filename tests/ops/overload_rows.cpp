// The less usual signatures of ops whose main one has a row elsewhere.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

using Indices = List<std::optional<Tensor>>;

void add_pointwise_overloads(Table& table) {
  table.add("divide with rounding", wide_floats())
      .sample(CALL(divide(a, b, std::nullopt)), {reals({5, 19}), positives({5, 19})})
      .pin(CALL(divide(a, b, "floor")), {{-7.0, 7.0}, {2.0, 2.0}}, {{-4.0, 3.0}})
      .fuses();
  table.add("bitwise ops of a number", {kInt64, kUInt8})
      .sample(CALL(bitwise_and(6, a) + bitwise_or(1, a) + bitwise_xor(3, a)), {reals({5, 19}, 0, 9)})
      .gives({{5}}, {{15}})
      .fuses();
  table.add("float_power of a number", {kFloat64})
      .sample(CALL(float_power(Scalar(2), a)), {reals({5, 19})})
      .computes(FORMULA(std::exp2(a)))
      .fuses();
}

void add_indexed_overloads(Table& table) {
  table.add("index by a list", wide_floats())
      .sample(CALL(a.index(Indices({std::nullopt, b})).contiguous()), {reals({3, 4}), places({5}, 4)})
      .gives({matrix(), {2, 0}}, {{{3, 1}, {6, 4}}})
      .sample(CALL(a.index_put(Indices({b}), c, true)), {reals({3, 4}), places({5}, 3), reals({5, 4})})
      .does_not_fuse();
  table.add("scatter", wide_floats())
      .sample(CALL(a.detach().scatter(0, b, c.detach(), "multiply")), {reals({3, 4}), places({5, 4}, 3), reals({5, 4})})
      .pin(CALL(a.scatter(0, b, 2, "add")), {{1.0, 1.0}, {1, 1}}, {{1.0, 5.0}})
      .rejects(CALL(a.scatter(0, b, 2, "mean")), {reals({3}), places({2}, 3)})
      .with_gradient(Gradient::none)
      .does_not_fuse();
  table.add("stable argsort", {kInt64})
      .sample(CALL(a.argsort(true, -1, false).contiguous()), {reals({3, 7})})
      .pin(CALL(a.argsort(false)), {{{2, 1}, {0, 3}}}, {{{1, 0}, {0, 1}}})
      .pin(CALL(isin(Scalar(2), a)), {{1, 2}}, {true})
      .does_not_fuse();
}

void add_shape_overloads(Table& table) {
  table.add("shapes of lists", wide_floats())
      .sample(CALL(cat(atleast_2d(TensorList({a, b})))), {reals({4}), reals({2, 4})})
      .gives({{1, 2}, {{3, 4}}}, {{{1, 2}, {3, 4}}})
      .sample(CALL(moveaxis(a, {0, 1}, {2, 0}).contiguous()), {reals({2, 3, 4})})
      .does_not_fuse();
  table.add("view", {kInt64})
      .sample(CALL(a.contiguous().view(kInt16).clone()), {reals({3, 5}, -9000, 9000)})
      .sample(CALL(a.to(kUInt8).contiguous().view(kInt32)), {reals({3, 8}, 0, 80)})
      .pin(CALL(a.view(kInt32).to(kInt64)), {{1.0, -2.0}}, {{0x3f800000, -0x40000000}})
      .rejects(CALL(a.to(kUInt8).view(kInt32)), {reals({3, 5})})
      .does_not_fuse();
}

void add_numeric_overloads(Table& table) {
  table.add("gradient with spacings", wide_floats())
      .sample(CALL(stack(gradient(a, std::vector<int64_t>{1}))), {reals({3, 7})})
      .sample(CALL(stack(gradient(a, ArrayRef<Scalar>({0.5, 2.0})))), {reals({3, 7})})
      .pin(CALL(linspace(a, b, 3)), {1.0, 2.0}, {{1.0, 1.5, 2.0}})
      .pin(CALL(norm(a, 2, kFloat64).to(kFloat32)), {{3.0, 4.0}}, {5.0})
      .does_not_fuse();
  table.add("tolerances of singular values", {kFloat64})
      .sample(CALL(linalg_pinv(regular(a), std::optional(1e-3), std::optional(1e-6)).contiguous()), {reals({3, 3})})
      .pin(CALL(linalg_matrix_rank(a, std::optional(1.5), std::optional(0.0))), {{{1.0, 0.0}, {0.0, 4.0}}}, {1})
      .pin(CALL(linalg_matrix_rank(a, std::optional(0.0), std::optional(0.2))), {{{1.0, 0.0}, {0.0, 4.0}}}, {2})
      .pin(CALL(linalg_pinv(a, 0.5)), {{{1.0, 0.0}, {0.0, 4.0}}}, {{{0.0, 0.0}, {0.0, 0.25}}})
      .does_not_fuse();
}

}  // namespace

Table overload_rows() {
  Table table;
  add_pointwise_overloads(table);
  add_indexed_overloads(table);
  add_shape_overloads(table);
  add_numeric_overloads(table);
  return table;
}

}  // namespace weft::op_table
