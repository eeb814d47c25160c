// Recurrent layers and multi-head attention, against their equations.
#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;

// One of the gates, which lie side by side in a cell's weights.
Tensor gate(const nn::detail::CellWeights& cell, int64_t index, const Tensor& x, const Tensor& h, const Tensor& reset) {
  const int64_t size = cell.weight_hh.size(1);
  const auto part = [&](const Tensor& all) { return all.narrow(0, index * size, size); };
  return linear(x, part(cell.weight_ih), part(cell.bias_ih)) +
         reset * linear(h, part(cell.weight_hh), part(cell.bias_hh));
}

TEST(RecurrentCells, FollowTheirEquations) {
  const Tensor x = randn({3, 2});
  const Tensor h = randn({3, 4});
  const Tensor c = randn({3, 4});
  const Tensor one = ones({});
  nn::LSTMCell lstm(2, 4);
  const auto at = [&](int64_t index) { return gate(*lstm, index, x, h, one); };
  const Tensor next_c = at(1).sigmoid() * c + at(0).sigmoid() * at(2).tanh();
  const auto [got_h, got_c] = lstm(x, std::tuple(h, c));
  EXPECT_THAT(values_of(got_c), near(values_of(next_c), 1e-5));
  EXPECT_THAT(values_of(got_h), near(values_of(at(3).sigmoid() * next_c.tanh()), 1e-5));

  nn::GRUCell gru(2, 4);
  const Tensor update = gate(*gru, 1, x, h, one).sigmoid();
  const Tensor fresh = gate(*gru, 2, x, h, gate(*gru, 0, x, h, one).sigmoid()).tanh();
  EXPECT_THAT(values_of(gru(x, h)), near(values_of((1 - update) * fresh + update * h), 1e-5));
  EXPECT_THAT(values_of(gru(x[0])), near(values_of(gru(x, h * 0)[0]), 1e-6));
}

// A cell with the weights of one layer and direction, over [length, batch, features].
Tensor sweep(const nn::GRU& gru, const std::string& suffix, const Tensor& sequence, Tensor state) {
  nn::GRUCell cell(sequence.size(2), state.size(1));
  for (const auto& each : cell->named_parameters()) each->set_data(gru->named_parameters()[each.key() + suffix]);
  std::vector<Tensor> outputs;
  for (const Tensor& step : sequence.unbind()) outputs.push_back(state = cell(step, state));
  return stack(outputs);
}

TEST(RecurrentLayers, StackCellsInBothDirections) {
  nn::GRU gru(nn::GRUOptions(2, 3).num_layers(2).bidirectional(true).batch_first(true));
  const Tensor x = randn({4, 5, 2});
  const Tensor first = randn({4, 4, 3});
  Tensor expected = x.transpose(0, 1);
  for (const int64_t layer : {0, 1}) {
    expected = cat({sweep(gru, str("_l", layer), expected, first[2 * layer]),
                    sweep(gru, str("_l", layer, "_reverse"), expected.flip(0), first[2 * layer + 1]).flip(0)},
                   2);
  }
  const auto [outputs, last] = gru(x, first);
  EXPECT_THAT(values_of(outputs), near(values_of(expected.transpose(0, 1)), 1e-5));
  EXPECT_THAT(values_of(last[3]), near(values_of(expected[0].slice(1, 3)), 1e-5));
  EXPECT_THAT([&] { gru(x, first[0]); }, fails_with("GRU", "[4, 4, 3]"));
}

TEST(RecurrentLayers, AnLstmProjectsAndCarriesItsState) {
  nn::LSTM lstm(nn::LSTMOptions(2, 5).proj_size(3));
  EXPECT_THAT(lstm->named_parameters().keys(),
              ElementsAre("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0", "weight_hr_l0"));
  const Tensor x = randn({6, 2});
  const Tensor whole = std::get<0>(lstm(x));
  EXPECT_THAT(whole.sizes(), ElementsAre(6, 3));
  const Tensor resumed = std::get<0>(lstm(x.slice(0, 4), std::get<1>(lstm(x.slice(0, 0, 4)))));
  EXPECT_THAT(values_of(resumed), near(values_of(whole.slice(0, 4)), 1e-6));
}

TEST(RecurrentLayers, AStepOfTrainingTakesFewLaunchesAtAnyLength) {
  const ModeGuard fused(Mode::fused);
  nn::LSTM lstm(16, 32);
  for (const int64_t length : {10, 40}) {
    const Tensor x = randn({length, 32, 16});
    synchronize();
    lstm->zero_grad();
    reset_stats();
    std::get<0>(lstm(x)).square().sum().backward();
    end_step();
    EXPECT_LE(stats().kernels_launched, 8) << length;
  }
}

TEST(MultiheadAttention, FollowsItsEquationsUnderBothMasks) {
  nn::MultiheadAttention attention(4, 2);
  nn::init::normal_(attention->in_proj_bias);
  EXPECT_THAT(attention->named_parameters().keys(),
              ElementsAre("in_proj_weight", "in_proj_bias", "out_proj.weight", "out_proj.bias"));
  const Tensor x = randn({3, 2, 4});
  const Tensor future = ones({3, 3}, kBool).triu(1);
  const Tensor padding = tensor({{false, false, false}, {false, true, false}});
  const std::vector<Tensor> part =
      linear(x, attention->in_proj_weight, attention->in_proj_bias).view({3, 2, 3, 2, 2}).unbind(2);
  const Tensor scores = einsum("lnhd,snhd->nhls", {part[0], part[1]}) / std::sqrt(2);
  const Tensor weights = scores.masked_fill(future | padding.view({2, 1, 1, 3}), -INFINITY).softmax(-1);
  const Tensor expected = attention->out_proj(einsum("nhls,snhd->lnhd", {weights, part[2]}).flatten(2));

  for (const Tensor& memory : {x, x.clone()}) {
    const auto [output, mean_weights] = attention(x, memory, memory, padding, true, future);
    EXPECT_THAT(values_of(output), near(values_of(expected), 1e-5));
    EXPECT_THAT(values_of(mean_weights), near(values_of(weights.mean(1)), 1e-5));
  }
  EXPECT_THAT([&] { attention(x, x, x, padding.t()); }, fails_with("key_padding_mask must have shape [2, 3]"));
}

TEST(MultiheadAttention, AppendsKeysAndTakesOtherWidths) {
  nn::MultiheadAttention attention(
      nn::MultiheadAttentionOptions(4, 2).kdim(3).vdim(5).add_bias_kv(true).add_zero_attn(true));
  const auto [output, weights] = attention(randn({2, 1, 4}), randn({6, 1, 3}), randn({6, 1, 5}), ones({1, 6}, kBool));
  EXPECT_THAT(output.sizes(), ElementsAre(2, 1, 4));
  EXPECT_THAT(values_of(weights.slice(2, 6).sum(2)), near({1, 1}, 1e-6));
}

TEST(MultiheadAttention, AddsAnIntegerMaskToItsScores) {
  nn::MultiheadAttention attention(4, 2);
  const Tensor x = randn({3, 1, 4});
  const Tensor mask = arange(9).view({3, 3}) % 2;
  const auto attend = [&](const Tensor& given) { return std::get<0>(attention(x, x, x, Tensor(), false, given)); };
  EXPECT_TRUE(attend(mask).equal(attend(mask.to(kFloat32))));
}

TEST(RecurrentFunctions, AgreeWithTheirModules) {
  const nn::LSTM module(nn::LSTMOptions(3, 4).num_layers(2).bidirectional(true).proj_size(2).batch_first(true));
  const Tensor input = randn({5, 6, 3});
  const Tensor hidden = randn({4, 5, 2});
  const Tensor cell = randn({4, 5, 4});
  const auto run = [&](int64_t layers) {
    return lstm(input, {hidden, cell}, module->parameters(), true, layers, 0, false, true, true);
  };
  EXPECT_TRUE(std::get<0>(run(2)).allclose(std::get<0>(module->forward(input, std::tuple(hidden, cell)))));
  EXPECT_THROW(run(3), Error);
  const nn::GRUCell step(3, 4);
  EXPECT_TRUE(gru_cell(input[0].slice(0, 1), cell[0], step->weight_ih, step->weight_hh, step->bias_ih, step->bias_hh)
                  .allclose(step->forward(input[0].slice(0, 1), cell[0])));
  EXPECT_THROW(rnn_tanh_cell(input[0], cell[0], step->weight_ih, step->weight_hh), Error);
}

}  // namespace
}  // namespace weft::test
