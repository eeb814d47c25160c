// Factories and random ops. An input here often serves only to carry the dtype.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_factories(Table& table) {
  table.add("tensor", every_dtype())
      .sample(CALL(tensor({{1, 0}, {0, 1}}, a.scalar_type())), {reals({})})
      .pin(CALL(tensor(std::vector<float>{1.5, 2}) * 2), {}, {{3.0, 4.0}})
      .rejects(CALL(tensor({{1, 2}, {3}})))
      .with_gradient(Gradient::none)
      .does_not_fuse();
  table.add("full", every_dtype())
      .sample(CALL(full({5, 19}, 1, a.scalar_type())), {reals({5, 19})})
      .spelled(CALL(full_like(a, 1)))
      .spelled(CALL(a.new_full({5, 19}, 1)))
      .pin(CALL(full({2}, 7)), {}, {{7, 7}})
      .pin(CALL(full({}, 0.5)), {}, {0.5})
      .rejects(CALL(full({-1}, 0)))
      .rejects(CALL(full({2}, 300, kInt8)))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("zeros", every_dtype())
      .sample(CALL(zeros({5, 19}, a.scalar_type())), {reals({5, 19})})
      .spelled(CALL(zeros_like(a)))
      .spelled(CALL(a.new_zeros({5, 19})))
      .pin(CALL(zeros({2})), {}, {{0.0, 0.0}})
      .rejects(CALL(zeros({-1})))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("ones", every_dtype())
      .sample(CALL(ones({5, 19}, a.scalar_type())), {reals({5, 19})})
      .spelled(CALL(ones_like(a)))
      .spelled(CALL(a.new_ones({5, 19})))
      .pin(CALL(ones({2})), {}, {{1.0, 1.0}})
      .rejects(CALL(ones({-1})))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("empty", every_dtype())
      .sample(CALL(empty({5, 19}, a.scalar_type()).zero_()), {reals({5, 19})})
      .spelled(CALL(empty_like(a).zero_()))
      .spelled(CALL(a.new_empty({5, 19}).zero_()))
      .pin(CALL(empty({2}).fill_(3)), {}, {{3.0, 3.0}})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("arange", numbers())
      .sample(CALL(arange(2, 100, 3, a.scalar_type())), {reals({})})
      .pin(CALL(arange(3)), {}, {{0, 1, 2}})
      .pin(CALL(arange(1, 0, -0.4)), {}, {{1.0, 0.6, 0.2}})
      .rejects(CALL(arange(0, 1, 0)))
      .rejects(CALL(arange(1, 0)))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("linspace", numbers())
      .sample(CALL(linspace(0, 64, 33, a.scalar_type())), {reals({})})
      .pin(CALL(linspace(-1, 1, 5)), {}, {{-1.0, -0.5, 0.0, 0.5, 1.0}})
      .pin(CALL(linspace(3, 4, 1)), {}, {{3.0}})
      .rejects(CALL(linspace(0, 1, -1)))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("eye", every_dtype())
      .sample(CALL(eye(5, 19, a.scalar_type())), {reals({})})
      .pin(CALL(eye(2)), {}, {{{1.0, 0.0}, {0.0, 1.0}}})
      .rejects(CALL(eye(-1)))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("meshgrid", every_dtype())
      .sample(CALL(meshgrid({a, b}, "ij")[0]), {reals({5}), reals({19})})
      .pin(CALL(meshgrid({a, b}, "xy")), {{1, 2}, {3}}, {{{1, 2}}, {{3, 3}}})
      .rejects(CALL(meshgrid({a, a}, "ij")), {reals({2, 2})})
      .aliases()
      .fuses(1, 4);
}

void add_random_ops(Table& table) {
  table.add("rand", floats())
      .sample(CALL(rand({5, 19}, a.scalar_type())), {reals({5, 19})})
      .spelled(CALL(rand_like(a)))
      .pin(CALL(rand({3}).floor()), {}, {{0.0, 0.0, 0.0}})
      .rejects(CALL(rand({2}, kInt64)))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("randn", floats())
      .sample(CALL(randn({5, 19}, a.scalar_type())), {reals({5, 19})})
      .spelled(CALL(randn_like(a)))
      .pin(CALL(randn({10000}).square().mean().round()), {}, {1.0})
      .rejects(CALL(randn({2}, kInt64)))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("randint", numbers())
      .sample(CALL(randint(3, 50, {5, 19}, a.scalar_type())), {reals({5, 19})})
      .spelled(CALL(randint_like(a, 3, 50)))
      .pin(CALL(randint(-4, -3, {2})), {}, {{-4, -4}})
      .rejects(CALL(randint(3, 3, {2})))
      .with_gradient(Gradient::none)
      .fuses();
  table.add("randperm", numbers())
      .sample(CALL(randperm(19, a.scalar_type())), {reals({})})
      .pin(CALL(std::get<0>(randperm(4).sort())), {}, {{0, 1, 2, 3}})
      .rejects(CALL(randperm(-1)))
      .with_gradient(Gradient::none)
      .does_not_fuse();
  table.add("uniform_", floats())
      .sample(CALL(a.detach().clone().uniform_(2, 3)), {reals({5, 19})})
      .pin(CALL(a.uniform_(2, 3).floor()), {{0.0, 9.0}}, {{2.0, 2.0}})
      .rejects(CALL(a.uniform_(3, 2)), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("normal", floats())
      .sample(ALL_FORMS(normal, a.detach(), b.detach()), {reals({5, 19}), positives({19})})
      .gives({{1.0, 2.0}, 0.0}, {{1.0, 2.0}})
      .rejects(CALL(normal(0, -1, {2})))
      .with_gradient(Gradient::none)
      .fuses(2, 2);
  table.add("normal_", floats())
      .sample(CALL(a.detach().clone().normal_(2, 3)), {reals({5, 19})})
      .pin(CALL(a.normal_(2, 0)), {{0.0, 9.0}}, {{2.0, 2.0}})
      .rejects(CALL(a.normal_(0, -1)), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("exponential_", floats())
      .sample(CALL(a.detach().clone().exponential_(2)), {reals({5, 19})})
      .pin(CALL(zeros({10000}).exponential_(0.25).mean().round()), {}, {4.0})
      .rejects(CALL(a.exponential_(-1)), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("random_", numbers())
      .sample(CALL(a.detach().clone().random_(3, 50)), {reals({5, 19})})
      .pin(CALL(a.random_(1)), {{5.0, 9.0}}, {{0.0, 0.0}})
      .rejects(CALL(a.random_(3, 3)), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses();
  table.add("bernoulli", floats())
      .sample(CALL(a.detach().bernoulli()), {reals({5, 19}, 0, 1)})
      .spelled(ALL_FORMS(bernoulli, a.detach()))
      .gives({{0.0, 1.0}}, {{0.0, 1.0}})
      .pin(CALL(a.bernoulli_(1)), {{5, 9}}, {{1, 1}})
      .rejects(ALL_FORMS(bernoulli, a, 1.5), {reals({2})})
      .with_gradient(Gradient::none)
      .fuses(2, 2);
  table.add("multinomial", {kFloat32, kFloat64})
      .sample(CALL(a.multinomial(2)), {positives({5, 19})})
      .spelled(ALL_FORMS(multinomial, a, 2))
      .sample(CALL(a.multinomial(3, true)), {positives({2})})
      .gives({{0.0, 2.0, 0.0}}, {{1, 1, 1}})
      .rejects(ALL_FORMS(multinomial, a, 3), {positives({2})})
      .with_gradient(Gradient::none)
      .does_not_fuse();
}

}  // namespace

Table creation_rows() {
  Table table;
  add_factories(table);
  add_random_ops(table);
  return table;
}

}  // namespace weft::op_table
