// Activations, dropout and losses.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_activations(Table& table) {
  table.add("silu", floats())
      .sample(ALL_FORMS(silu, a), {reals({5, 19})})
      .in_place(CALL(silu_(a)))
      .computes(FORMULA(a / (1 + std::exp(-a))))
      .gives({{-1000.0, 1000.0}}, {{0.0, 1000.0}})
      .fuses();
  table.add("gelu", floats())
      .sample(ALL_FORMS(gelu, a), {reals({5, 19})})
      .in_place(CALL(gelu_(a)))
      .computes(FORMULA(a * std::erfc(-a / std::sqrt(2.0)) / 2))
      .sample(ALL_FORMS(gelu, a, "tanh"), {reals({19})})
      .gives({{1.0, -30.0}}, {{0.84119199, 0.0}})
      .rejects(ALL_FORMS(gelu, a, "erf"), {reals({2})})
      .fuses();
  table.add("leaky_relu", floats())
      .sample(ALL_FORMS(leaky_relu, a, 0.25), {reals({5, 19})})
      .in_place(CALL(leaky_relu_(a, 0.25)))
      .computes(FORMULA(a > 0 ? a : a / 4))
      .fuses();
  table.add("elu", floats())
      .sample(ALL_FORMS(elu, a, 0.5), {reals({5, 19})})
      .in_place(CALL(elu_(a, 0.5)))
      .computes(FORMULA(a > 0 ? a : std::expm1(a) / 2))
      .sample(ALL_FORMS(elu, a, 2, 0.75, 0.5), {reals({19})})
      .fuses();
  table.add("softplus", floats())
      .sample(ALL_FORMS(softplus, a, 2), {reals({5, 19})})
      .computes(FORMULA(std::log1p(std::exp(2 * a)) / 2))
      .gives({{-1000.0, 1000.0}}, {{0.0, 1000.0}})
      .sample(ALL_FORMS(softplus, a, 1, 1), {reals({19})})
      .fuses();
  table.add("glu", floats())
      .sample(ALL_FORMS(glu, a), {reals({5, 38})})
      .gives({{4.0, 6.0, 0.0, 100.0}}, {{2.0, 6.0}})
      .rejects(ALL_FORMS(glu, a), {reals({3})})
      .fuses();
  table.add("dropout", floats())
      .sample(ALL_FORMS(dropout, a, 0.25, true), {reals({5, 19})})
      .in_place(CALL(dropout_(a, 0.25, true)))
      .pin(CALL(dropout(ones({99}), 0.75, true).max()), {}, {4.0})
      .pin(CALL(dropout(a, 1, true)), {{3.0}}, {{0.0}})
      .pin(CALL(dropout(a, 1, false)), {{3.0}}, {{3.0}})
      .rejects(ALL_FORMS(dropout, a, 1.5, true), {reals({2})})
      .fuses();
  table.add("feature_dropout", floats())
      .sample(ALL_FORMS(feature_dropout, a, 0.25, true), {reals({3, 5, 19})})
      .in_place(CALL(feature_dropout_(a, 0.25, true)))
      .pin(CALL(feature_dropout(ones({9, 9, 9}), 0.5, true).var(2).max()), {}, {0.0})
      .rejects(ALL_FORMS(feature_dropout, a, -1, true), {reals({2, 2})})
      .fuses(1, 2);
}

void add_rarer_activations(Table& table) {
  table.add("selu", floats())
      .sample(ALL_FORMS(selu, a), {reals({5, 19}, -7, 7)})
      .computes(FORMULA(1.0507009873554805 * (a > 0 ? a : 1.6732632423543772 * std::expm1(a))))
      .fuses();
  table.add("mish", floats())
      .sample(ALL_FORMS(mish, a), {reals({5, 19}, -7, 7)})
      .computes(FORMULA(a * std::tanh(std::log1p(std::exp(a)))))
      .fuses();
  table.add("log_sigmoid", floats())
      .sample(ALL_FORMS(log_sigmoid, a), {reals({5, 19}, -7, 7)})
      .computes(FORMULA(-std::log1p(std::exp(-a))))
      .gives({{-1000.0, 1000.0}}, {{-1000.0, 0.0}})
      .fuses();
  table.add("hardtanh", floats())
      .sample(ALL_FORMS(hardtanh, a), {reals({5, 19})})
      .computes(FORMULA(std::clamp(a, -1.0, 1.0)))
      .sample(CALL(hardtanh(a, 0, 6)), {reals({7}, -2, 8)})
      .spelled(ALL_FORMS(relu6, a))
      .pin(CALL(relu6(a)), {{-1.0, 2.0, 7.0}}, {{0.0, 2.0, 6.0}})
      .fuses();
  table.add("hardsigmoid", floats())
      .sample(ALL_FORMS(hardsigmoid, a), {reals({5, 19}, -7, 7)})
      .computes(FORMULA(std::clamp(a + 3, 0.0, 6.0) / 6))
      .fuses();
  table.add("hardswish", floats())
      .sample(ALL_FORMS(hardswish, a), {reals({5, 19}, -7, 7)})
      .computes(FORMULA(a * std::clamp(a + 3, 0.0, 6.0) / 6))
      .fuses();
  table.add("prelu", floats())
      .sample(CALL(prelu(a, b)), {reals({5, 19}), reals({19})})
      .gives({{{-1.0, -2.0}, {3.0, -4.0}}, {0.5, 0.25}}, {{{-0.5, -0.5}, {3.0, -1.0}}})
      .also_on({reals({2, 3, 4}), reals({1})})
      .rejects(CALL(prelu(a, b)), {reals({2, 3}), reals({2})})
      .fuses(3, 3);
}

void add_pointwise_losses(Table& table) {
  table.add("l1_loss", floats())
      .sample(CALL(l1_loss(a, b)), {reals({5, 19}), reals({5, 19})})
      .gives({{1.0, 2.0}, {0.0, 5.0}}, {2.0})
      .rejects(CALL(l1_loss(a, b)), {reals({2}), reals({3})})
      .fuses(3, 3);
  table.add("smooth_l1_loss", floats())
      .sample(ALL_FORMS(smooth_l1_loss, a, b, Reduction::None, 2), {reals({5, 19}), reals({5, 19})})
      .gives({{1.0, 2.0}, {0.0, 5.0}}, {{0.25, 2.0}})
      .sample(ALL_FORMS(smooth_l1_loss, a, b, Reduction::Sum, 0), {reals({19}), reals({19})})
      .gives({{1.0, 2.0}, {0.0, 5.0}}, {4.0})
      .rejects(ALL_FORMS(smooth_l1_loss, a, a, Reduction::Mean, -1), {reals({2})})
      .fuses();
  table.add("huber_loss", floats())
      .sample(ALL_FORMS(huber_loss, a, b, Reduction::None, 2), {reals({5, 19}), reals({5, 19})})
      .gives({{1.0, 2.0}, {0.0, 5.0}}, {{0.5, 4.0}})
      .rejects(ALL_FORMS(huber_loss, a, a, Reduction::Mean, 0), {reals({2})})
      .fuses();
  table.add("binary_cross_entropy", floats())
      .sample(ALL_FORMS(binary_cross_entropy, a.sigmoid(), b.sigmoid()), {reals({5, 19}), reals({5, 19})})
      .pin(CALL(binary_cross_entropy(a, b, c, Reduction::None)), {{0.5, 0.0, 1.0}, {1.0, 1.0, 1.0}, {2.0, 1.0, 1.0}},
           {{1.38629436, 100.0, 0.0}})
      .sample(ALL_FORMS(binary_cross_entropy, a.sigmoid(), b.to(a.scalar_type()), {}, Reduction::None),
              {reals({5, 19}), masks({5, 19})})
      .rejects(ALL_FORMS(binary_cross_entropy, a + 9, zeros_like(a)), {reals({2})})
      .rejects(ALL_FORMS(binary_cross_entropy, a, b), {reals({2, 3}, 0, 1), reals({3}, 0, 1)})
      .fuses(4, 5);
  table.add("binary_cross_entropy_with_logits", floats())
      .sample(CALL(binary_cross_entropy_with_logits(a, b)), {reals({5, 19}), reals({5, 19}, 0, 1)})
      .gives({{-1000.0, 1000.0}, {1.0, 1.0}}, {500.0})
      .pin(CALL(binary_cross_entropy_with_logits(a, b, nullopt, c, Reduction::None)), {{0.0, 0.0}, {1.0, 0.0}, {3.0}},
           {{2.07944154, 0.69314718}})
      .sample(CALL(binary_cross_entropy_with_logits(a, zeros_like(a), {}, {}, Reduction::None)), {reals({5, 19})})
      .sample(CALL(binary_cross_entropy_with_logits(a, b.to(a.scalar_type()), {}, full({19}, 3, a.options()),
                                                    Reduction::None)),
              {reals({5, 19}), masks({5, 19})})
      .rejects(CALL(binary_cross_entropy_with_logits(a, b)), {reals({2, 1}), reals({2})})
      .fuses(3, 4);
  table.add("kl_div", floats())
      .sample(CALL(kl_div(a, b.exp(), Reduction::None)), {reals({5, 19}), reals({5, 19})})
      .pin(CALL(kl_div(a, b, Reduction::None)), {{-1.0, -2.0}, {0.0, 1.0}}, {{0.0, 2.0}})
      .sample(CALL(kl_div(a, b, Reduction::Sum, true)), {reals({19}), reals({19})})
      .gives({{-2.0}, {0.0}}, {2.0})
      .fuses();
}

void add_losses(Table& table) {
  table.add("mse_loss", floats())
      .sample(ALL_FORMS(mse_loss, a, b), {reals({5, 19}), reals({5, 19})})
      .gives({{1.0, 2.0}, {0.0, 5.0}}, {5.0})
      .sample(ALL_FORMS(mse_loss, a, b, Reduction::None), {reals({3, 4}), reals({4})})
      .pin(CALL(mse_loss(a, b, Reduction::Sum)), {{1.0, 2.0}, {0.0, 5.0}}, {10.0})
      .rejects(ALL_FORMS(mse_loss, a, b), {reals({2}), reals({3})})
      .fuses(3, 3);
  table.add("nll_loss", floats())
      .sample(ALL_FORMS(nll_loss, a, b), {reals({19, 5}), places({19}, 5)})
      .gives({{{-1.0, -2.0}, {-3.0, -4.0}, {-5.0, -6.0}}, {1, 0, -100}}, {2.5})
      .sample(WEFT_ONLY_CALL(nll_loss(a, b)), {reals({2, 3, 4}), places({2, 4}, 3)})
      .sample(ALL_FORMS(nll_loss, a, b, tensor({0.5, 1.0, 2.0}, a.scalar_type()), Reduction::Sum, 1),
              {reals({9, 3}), places({9}, 3)})
      .rejects(ALL_FORMS(nll_loss, a, tensor({3})), {reals({1, 3})})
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
  add_rarer_activations(table);
  add_pointwise_losses(table);
  add_losses(table);
  return table;
}

}  // namespace weft::op_table
