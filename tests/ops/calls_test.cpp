// Ops that stay whole until a plan is built.
#include <gmock/gmock.h>

#include "tests/support/fusion.hpp"
#include "trace/node.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::data;
using support::leaf;
using support::Tensors;
using support::with_gradients;
using testing::HasSubstr;

class Calls : public support::FusionTest {
 protected:
  // After the first few sizes, none may build a plan. Each is checked against reference mode.
  static void expect_few_plans(IntArrayRef sizes, int64_t most, const std::function<Tensors(int64_t)>& program) {
    int64_t plans = 0;
    for (const int64_t size : sizes) {
      SCOPED_TRACE(size);
      plans += run([&] { return program(size); }).plans_built;
    }
    EXPECT_LE(plans, most);
  }
};

TEST_F(Calls, LongAttentionAndGroupedConvolutionRecordFewNodes) {
  const Tensors qkv{leaf({1, 2, 16384, 8}), leaf({1, 2, 16384, 8}), leaf({1, 2, 16384, 8})};
  const Tensors image_and_filters{leaf({2, 128, 14, 14}), leaf({128, 4, 3, 3})};
  const auto nodes_made = [](const Tensors& leaves, const std::function<Tensor()>& op) {
    const int64_t before = trace::live_nodes();
    const Tensors gradients = autograd::grad({op().sum()}, leaves);
    return trace::live_nodes() - before;
  };
  EXPECT_LT(nodes_made(qkv, [&] { return scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0.1, true); }), 30);
  EXPECT_LT(nodes_made(image_and_filters,
                       [&] { return conv2d(image_and_filters[0], image_and_filters[1], {}, 1, 1, 1, 32); }),
            30);
}

TEST_F(Calls, ADumpShowsTheOpThatWasCalled) {
  const Tensor x = leaf({2, 4, 8, 8});
  const Tensor filters = leaf({4, 4, 3, 3});
  const Tensor result = max_pool2d(group_norm(conv2d(x, filters, {}, 2, 1), 2), 2);
  const std::string text = graph(with_gradients(result.sum(), {x, filters})).text();
  for (const char* op : {"convolution(", "stride=[2, 2]", "group_norm(", "max_pool(", "max_pool_backward(",
                         "convolution_filter_gradient("})
    EXPECT_THAT(text, HasSubstr(op));
  EXPECT_EQ(result.grad_fn()->name(), "MaxPoolBackward0");
}

TEST_F(Calls, ABackwardPassWithConvolutionsAndNormsIsCached) {
  nn::Sequential model(nn::Conv2d(3, 8, 3), nn::BatchNorm2d(8), nn::ReLU(), nn::Conv2d(8, 8, 3),
                       nn::LayerNorm(nn::LayerNormOptions({4})));
  const Tensor loss = model->forward(data({2, 3, 8, 8})).square().sum();
  const int64_t before = trace::live_nodes();
  loss.backward();
  constexpr int64_t kSeedAndCall = 4;
  EXPECT_LE(trace::live_nodes() - before, kSeedAndCall + std::ssize(model->parameters()));
}

TEST_F(Calls, EveryOptimizerRecordsOneNodeForEachTensorThatItWrites) {
  Tensors parameters;
  for (int i = 0; i < 20; ++i) parameters.emplace_back(leaf({5})).mutable_grad() = data({5});
  const auto nodes_in_step = [&](optim::Optimizer&& optimizer) {
    optimizer.step();
    return support::cost_of([&] { optimizer.step(); }).ops_recorded;
  };
  constexpr int64_t kNumbersAndCall = 12;
  EXPECT_LE(nodes_in_step(optim::SGD(parameters, optim::SGDOptions(0.1).momentum(0.9))), 40 + kNumbersAndCall);
  EXPECT_LE(nodes_in_step(optim::Adagrad(parameters)), 40 + kNumbersAndCall);
  EXPECT_LE(nodes_in_step(optim::RMSprop(parameters)), 40 + kNumbersAndCall);
  EXPECT_LE(nodes_in_step(optim::AdamW(parameters)), 60 + kNumbersAndCall);
}

TEST_F(Calls, ACallRunsOnceThoughItsResultsAreReadOneByOne) {
  nn::LSTM lstm(3, 4);
  const Tensor x = data({9, 2, 3});
  const auto [outputs, last] = lstm(x);
  eval({std::get<1>(last)});
  EXPECT_EQ(support::cost_of([&] { eval({outputs}); }).kernels_launched, 0);
  EXPECT_TRUE(are_close(outputs[-1], std::get<0>(last)[0]));
}

TEST_F(Calls, ConvolutionsAndPoolsOfChangingSizesShareAPlan) {
  const Tensor all = leaf({2, 6, 40, 40});
  for (const int64_t groups : {1, 6}) {
    const Tensor filters = leaf({6, 6 / groups, 3, 3});
    expect_few_plans({9, 13, 17, 21, 25, 5, 29, 33, 37}, 6, [&](int64_t side) {
      const Tensor x = all.narrow(2, 0, side).narrow(3, 0, 42 - side).detach().requires_grad_();
      const Tensor features =
          batch_norm(conv2d(x, filters, {}, 2, 1, 1, groups), {}, {}, {}, {}, true, 0.1, 1e-5, false);
      return with_gradients((max_pool2d(features, 3, 2, 1) * avg_pool2d(features, 3, 2, 1, false, false)).sin().sum(),
                            {x, filters});
    });
  }
}

TEST_F(Calls, LongAttentionOfChangingLengthsSharesAPlan) {
  const Tensor all = data({3, 2, 700, 8});
  for (const bool is_causal : {false, true}) {
    expect_few_plans({300, 650, 420, 513, 257, 384, 699, 640, 301}, 5, [&](int64_t length) {
      Tensors qkv;
      for (const Tensor& each : all.unbind()) qkv.push_back(each.narrow(1, 0, length).clone().requires_grad_());
      return with_gradients(scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, is_causal).square().sum(), qkv);
    });
  }
}

// The layer's last outputs and states, by a loop over ordinary ops.
Tensors lstm_by_definition(const nn::LSTM& lstm, const Tensor& sequence, Tensor hidden, Tensor cell) {
  const auto weights = lstm->named_parameters();
  Tensors outputs;
  for (const Tensor& x : sequence.unbind()) {
    const Tensors gate = (linear(x, weights["weight_ih_l0"], weights["bias_ih_l0"]) +
                          linear(hidden, weights["weight_hh_l0"], weights["bias_hh_l0"]))
                             .chunk(4, 1);
    cell = gate[1].sigmoid() * cell + gate[0].sigmoid() * gate[2].tanh();
    hidden = gate[3].sigmoid() * cell.tanh();
    if (lstm->options.proj_size() > 0) hidden = linear(hidden, weights["weight_hr_l0"]);
    outputs.push_back(hidden);
  }
  return {stack(outputs), hidden, cell};
}

Tensors gru_by_definition(const nn::GRU& gru, const Tensor& sequence, Tensor hidden) {
  const auto weights = gru->named_parameters();
  Tensors outputs;
  for (const Tensor& x : sequence.unbind()) {
    const Tensors given = linear(x, weights["weight_ih_l0"], weights["bias_ih_l0"]).chunk(3, 1);
    const Tensors held = linear(hidden, weights["weight_hh_l0"], weights["bias_hh_l0"]).chunk(3, 1);
    const Tensor update = (given[1] + held[1]).sigmoid();
    hidden = (1 - update) * (given[2] + (given[0] + held[0]).sigmoid() * held[2]).tanh() + update * hidden;
    outputs.push_back(hidden);
  }
  return {stack(outputs), hidden};
}

// The values, their gradients, and the gradients of a penalty on those.
void expect_same_derivatives(const Tensors& actual, const Tensors& expected, const Tensors& leaves) {
  const auto derivatives = [&](const Tensors& results) {
    Tensor loss = zeros({});
    for (const Tensor& result : results) loss = loss + result.sin().sum();
    Tensors all = autograd::grad({loss}, leaves, {}, true);
    Tensor penalty = zeros({});
    for (const Tensor& gradient : autograd::grad({loss}, leaves, {}, true, true))
      penalty = penalty + gradient.square().sum();
    std::ranges::copy(autograd::grad({penalty}, leaves), std::back_inserter(all));
    for (const Tensor& result : results) all.push_back(result.flatten());
    return all;
  };
  const Tensors got = derivatives(actual);
  const Tensors wanted = derivatives(expected);
  for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(are_close(got[i], wanted[i], 5e-5)) << "derivative " << i;
}

TEST_F(Calls, RecurrentLayersMatchTheirDefinitionsToSecondOrder) {
  for (const auto& [length, batch] : {std::pair(1, 3), std::pair(7, 1), std::pair(10, 20)}) {
    SCOPED_TRACE(length);
    const Tensor x = leaf({length, batch, 3});
    const Tensor cell = leaf({1, batch, 6});
    for (const int64_t projection : {0, 4}) {
      nn::LSTM lstm(nn::LSTMOptions(3, 6).proj_size(projection));
      const Tensor hidden = leaf({1, batch, projection > 0 ? projection : 6});
      Tensors leaves = lstm->parameters();
      leaves.insert(leaves.end(), {x, hidden, cell});
      const auto [outputs, last] = lstm(x, std::tuple(hidden, cell));
      expect_same_derivatives({outputs, std::get<0>(last), std::get<1>(last)},
                              lstm_by_definition(lstm, x, hidden[0], cell[0]), leaves);
    }
    nn::GRU gru(3, 6);
    Tensors leaves = gru->parameters();
    leaves.insert(leaves.end(), {x, cell});
    const auto [outputs, last] = gru(x, cell);
    expect_same_derivatives({outputs, last}, gru_by_definition(gru, x, cell[0]), leaves);
  }
}

TEST_F(Calls, ARecurrentLayerHasOnePlanForEveryLength) {
  nn::LSTM lstm(nn::LSTMOptions(3, 8).num_layers(2).bidirectional(true));
  nn::GRU gru(16, 5);
  const Tensor all = data({200, 20, 3});
  expect_few_plans({30, 7, 150, 2, 64, 199, 3, 11, 90, 41}, 5, [&](int64_t length) {
    Tensors leaves = lstm->parameters();
    std::ranges::copy(gru->parameters(), std::back_inserter(leaves));
    const Tensor x = all.narrow(0, 0, length).narrow(1, 0, 2 + (length % 17));
    return with_gradients(std::get<0>(gru(std::get<0>(lstm(x)))).square().mean(), leaves);
  });
}

}  // namespace
}  // namespace weft
