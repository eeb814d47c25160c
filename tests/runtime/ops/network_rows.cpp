// Activations, dropout and losses.
#include "tests/runtime/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_activations(Table& table) {
  table.add("silu", floats())
      .sample(CALL(silu(a)), {reals({5, 19})})
      .in_place(CALL(silu_(a)))
      .computes(FORMULA(a / (1 + std::exp(-a))))
      .gives({{-1000.0, 1000.0}}, {{0.0, 1000.0}})
      .fuses();
  table.add("gelu", floats())
      .sample(CALL(gelu(a)), {reals({5, 19})})
      .in_place(CALL(gelu_(a)))
      .computes(FORMULA(a * std::erfc(-a / std::sqrt(2.0)) / 2))
      .sample(CALL(gelu(a, "tanh")), {reals({19})})
      .gives({{1.0, -30.0}}, {{0.84119199, 0.0}})
      .rejects(CALL(gelu(a, "erf")), {reals({2})})
      .fuses();
  table.add("leaky_relu", floats())
      .sample(CALL(leaky_relu(a, 0.25)), {reals({5, 19})})
      .in_place(CALL(leaky_relu_(a, 0.25)))
      .computes(FORMULA(a > 0 ? a : a / 4))
      .fuses();
  table.add("elu", floats())
      .sample(CALL(elu(a, 0.5)), {reals({5, 19})})
      .in_place(CALL(elu_(a, 0.5)))
      .computes(FORMULA(a > 0 ? a : std::expm1(a) / 2))
      .fuses();
  table.add("softplus", floats())
      .sample(CALL(softplus(a, 2)), {reals({5, 19})})
      .computes(FORMULA(std::log1p(std::exp(2 * a)) / 2))
      .gives({{-1000.0, 1000.0}}, {{0.0, 1000.0}})
      .sample(CALL(softplus(a, 1, 1)), {reals({19})})
      .fuses();
  table.add("glu", floats())
      .sample(CALL(glu(a)), {reals({5, 38})})
      .gives({{4.0, 6.0, 0.0, 100.0}}, {{2.0, 6.0}})
      .rejects(CALL(glu(a)), {reals({3})})
      .fuses();
  table.add("dropout", floats())
      .sample(CALL(dropout(a, 0.25, true)), {reals({5, 19})})
      .in_place(CALL(dropout_(a, 0.25, true)))
      .pin(CALL(dropout(ones({99}), 0.75, true).max()), {}, {4.0})
      .pin(CALL(dropout(a, 1, true)), {{3.0}}, {{0.0}})
      .pin(CALL(dropout(a, 1, false)), {{3.0}}, {{3.0}})
      .rejects(CALL(dropout(a, 1.5, true)), {reals({2})})
      .fuses();
  table.add("feature_dropout", floats())
      .sample(CALL(feature_dropout(a, 0.25, true)), {reals({3, 5, 19})})
      .in_place(CALL(feature_dropout_(a, 0.25, true)))
      .pin(CALL(feature_dropout(ones({9, 9, 9}), 0.5, true).var(2).max()), {}, {0.0})
      .rejects(CALL(feature_dropout(a, -1, true)), {reals({2, 2})})
      .fuses(1, 2);
}

void add_losses(Table& table) {
  table.add("mse_loss", floats())
      .sample(CALL(mse_loss(a, b)), {reals({5, 19}), reals({5, 19})})
      .gives({{1.0, 2.0}, {0.0, 5.0}}, {5.0})
      .sample(CALL(mse_loss(a, b, Reduction::None)), {reals({3, 4}), reals({4})})
      .pin(CALL(mse_loss(a, b, Reduction::Sum)), {{1.0, 2.0}, {0.0, 5.0}}, {10.0})
      .rejects(CALL(mse_loss(a, b)), {reals({2}), reals({3})})
      .fuses(3, 3);
  table.add("nll_loss", floats())
      .sample(CALL(nll_loss(a, b)), {reals({19, 5}), places({19}, 5)})
      .gives({{{-1.0, -2.0}, {-3.0, -4.0}, {-5.0, -6.0}}, {1, 0, -100}}, {2.5})
      .also_on({reals({2, 3, 4}), places({2, 4}, 3)})
      .sample(CALL(nll_loss(a, b, tensor({0.5, 1.0, 2.0}, a.dtype()), Reduction::Sum, 1)),
              {reals({9, 3}), places({9}, 3)})
      .rejects(CALL(nll_loss(a, tensor({3}))), {reals({1, 3})})
      .fuses(3, 6);
  table.add("cross_entropy", floats())
      .sample(CALL(cross_entropy_loss(a, b)), {reals({19, 5}), places({19}, 5)})
      .gives({{{0.0, 1.0}}, {0}}, {1.31326169})
      .gives({{{0.0, 1.0}}, {{0.5, 0.5}}}, {0.81326169})
      .also_on({reals({4, 3}), reals({4, 3}, 0, 1)})
      .sample(CALL(cross_entropy_loss(a, b, nullopt, Reduction::None, -100, 0.2)),
              {reals({2, 3, 4}), places({2, 4}, 3)})
      .gives({{{0.0, 1.0}}, {0}}, {{1.21326169}})
      .rejects(CALL(cross_entropy_loss(a, b)), {reals({2, 3}), places({3}, 3)})
      .fuses(3, 10);
}

}  // namespace

Table network_rows() {
  Table table;
  add_activations(table);
  add_losses(table);
  return table;
}

}  // namespace weft::op_table
