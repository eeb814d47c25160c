// Sequences of different lengths, and the plain RNN.
#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

namespace rnn = nn::utils::rnn;

TEST(PackedSequence, PacksByTimeAndPadsAgain) {
  const rnn::PackedSequence packed = rnn::pack_sequence({doubles({1}), doubles({2, 3, 4}), doubles({5, 6})}, false);
  EXPECT_THAT(values_of(packed.data()), near({2, 5, 1, 3, 6, 4}));
  EXPECT_THAT(values_of(packed.batch_sizes()), near({3, 2, 1}));
  const auto [batch, lengths] = rnn::pad_packed_sequence(packed, true, -1, 4);
  EXPECT_THAT(values_of(batch), near({1, -1, -1, -1, 2, 3, 4, -1, 5, 6, -1, -1}));
  EXPECT_THAT(values_of(lengths), near({1, 3, 2}));
  EXPECT_THAT(values_of(rnn::pad_sequence({doubles({1}), doubles({2, 3})}, true, 9, "left")), near({9, 1, 2, 3}));
}

TEST(PackedSequence, RefusesBadLengths) {
  const auto packing = [](const TensorData& lengths) {
    return [=] { rnn::pack_padded_sequence(ones({3, 2}), tensor(lengths)); };
  };
  EXPECT_THAT(packing({1, 2}), fails_with("enforce_sorted"));
  EXPECT_THAT(packing({4, 2}), fails_with("do not suit"));
  EXPECT_THAT(packing({2, 0}), fails_with("must be positive"));
  EXPECT_THAT([] { rnn::pad_packed_sequence(rnn::PackedSequence(ones({2}), tensor({2, 1}))); },
              fails_with("add up to 2"));
}

Tensor joined(const Tensor& state) { return state; }
Tensor joined(const std::tuple<Tensor, Tensor>& state) { return cat({std::get<0>(state), std::get<1>(state)}, -1); }

// Outputs, last states and gradients are those of running each sequence alone.
template <class Layer>
void expect_as_if_alone(Layer layer) {
  layer->to(kFloat64);
  std::vector<Tensor> sequences;
  for (const int64_t length : {2, 7, 1, 5}) sequences.push_back(randn({length, 3}, kFloat64));
  const auto [outputs, last] = layer->forward_with_packed_input(rnn::pack_sequence(sequences, false));
  std::vector<Tensor> lone_outputs;
  std::vector<Tensor> lone_states;
  for (const Tensor& sequence : sequences) {
    const auto [output, state] = layer(sequence);
    lone_outputs.push_back(output);
    lone_states.push_back(joined(state));
  }
  const auto outcome = [&](const Tensor& padded, const Tensor& states) {
    const Tensor results = cat({padded.flatten(), states.flatten()});
    const std::vector<Tensor> gradients = autograd::grad({results.sin().sum()}, layer->parameters());
    return values_of(cat({results, nn::utils::parameters_to_vector(gradients)}));
  };
  EXPECT_THAT(outcome(std::get<0>(rnn::pad_packed_sequence(outputs)), joined(last)),
              near(outcome(rnn::pad_sequence(lone_outputs), stack(lone_states, 1)), 1e-10));
}

TEST(PackedSequence, EachLayerStopsAtEachEnd) {
  expect_as_if_alone(nn::LSTM(nn::LSTMOptions(3, 4).num_layers(2).bidirectional(true).proj_size(2)));
  expect_as_if_alone(nn::GRU(nn::GRUOptions(3, 4).bidirectional(true)));
  expect_as_if_alone(nn::RNN(nn::RNNOptions(3, 4).nonlinearity(kReLU).bidirectional(true)));
}

TEST(PlainRnn, FollowsItsFormula) {
  for (const bool is_relu : {false, true}) {
    nn::RNNOptions options(2, 3);
    nn::RNN layer(is_relu ? options.nonlinearity(kReLU) : options);
    layer->to(kFloat64);
    const std::vector<Tensor> weights = layer->parameters();
    const Tensor x = randn({9, 4, 2}, kFloat64);
    Tensor state = zeros({4, 3}, kFloat64);
    for (const Tensor& step : x.unbind()) {
      const Tensor sum = linear(step, weights[0], weights[2]) + linear(state, weights[1], weights[3]);
      state = is_relu ? sum.relu() : sum.tanh();
    }
    const auto gradient = [&](const Tensor& result) {
      return values_of(nn::utils::parameters_to_vector(autograd::grad({result.square().sum()}, weights)));
    };
    EXPECT_THAT(gradient(std::get<1>(layer(x))), near(gradient(state), 1e-10));
  }
}

}  // namespace
}  // namespace weft::test
