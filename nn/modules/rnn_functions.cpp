#include "weft/nn/rnn_functions.hpp"

#include "weft/nn/rnn.hpp"

namespace weft {
namespace {

using detail::Cell;
using detail::CellState;
using nn::detail::CellWeights;
using Outcome = std::pair<Tensor, CellState>;

CellState state_from(Cell kind, TensorList state) {
  WEFT_CHECK(kind != Cell::lstm || state.size() == 2, "LSTM: needs a hidden state and a cell state, but got ",
             state.size(), " tensors");
  return {.hidden = state[0], .cell = kind == Cell::lstm ? state[1] : Tensor()};
}

void check_weights(Cell kind, const CellWeights& weights) {
  const Tensor& hh = weights.weight_hh;
  WEFT_CHECK(weights.weight_ih.dim() == 2 && hh.dim() == 2 && weights.weight_ih.size(0) == hh.size(0), name_of(kind),
             ": weights of shapes ", weights.weight_ih.sizes(), " and ", hh.sizes(), " do not suit each other");
  const Tensor& hr = weights.weight_hr;
  const int64_t hidden = hh.size(0) / gates_of(kind);
  WEFT_CHECK(hidden > 0 && hh.size(0) == gates_of(kind) * hidden &&
                 (hr.defined() ? hr.sizes() == IntArrayRef({hh.size(1), hidden}) : hh.size(1) == hidden),
             name_of(kind), ": a recurrent weight cannot have shape ", hh.sizes());
  for (const Tensor& bias : {weights.bias_ih, weights.bias_hh}) {
    WEFT_CHECK(!bias.defined() || bias.sizes() == IntArrayRef(hh.size(0)), name_of(kind), ": a bias must have ",
               hh.size(0), " elements, but its shape is ", bias.sizes());
  }
  for (const Tensor& each : {hh, hr, weights.bias_hh}) {
    WEFT_CHECK(!each.defined() || each.dtype() == weights.weight_ih.dtype(), name_of(kind),
               ": the weights must have one dtype");
  }
}

class GivenLayers {
 public:
  GivenLayers(Cell kind, TensorList parameters, bool has_biases, int64_t num_layers, double dropout, bool train,
              bool bidirectional)
      : stack_{.kind = kind,
               .weights = {},
               .directions = bidirectional ? 2 : 1,
               .dropout = dropout,
               .is_training = train} {
    const int64_t plain = has_biases ? 4 : 2;
    const int64_t count = std::ssize(parameters) / stack_.directions;
    const int64_t each = num_layers > 0 ? count / num_layers : 0;
    WEFT_CHECK((each == plain || (each == plain + 1 && kind == Cell::lstm)) &&
                   each * num_layers * stack_.directions == std::ssize(parameters),
               name_of(kind), ": ", parameters.size(), " parameters do not suit ", num_layers, " layers");
    for (const Tensor* own = parameters.begin(); own != parameters.end(); own += each) {
      weights_.push_back({.weight_ih = own[0],
                          .weight_hh = own[1],
                          .bias_ih = has_biases ? own[2] : Tensor(),
                          .bias_hh = has_biases ? own[3] : Tensor(),
                          .weight_hr = each > plain ? own[plain] : Tensor()});
      check_weights(kind, weights_.back());
      WEFT_CHECK(own[1].sizes() == parameters[1].sizes(), name_of(kind), ": the layers must have one hidden size");
    }
    stack_.weights = weights_;
  }

  Outcome run(const Tensor& input, TensorList state, bool batch_first) {
    stack_.is_batch_first = batch_first;
    return stack_.run(input, state_from(stack_.kind, state));
  }

  Outcome run_packed(const Tensor& data, const Tensor& batch_sizes, TensorList state) const {
    const auto [outputs, last] =
        stack_.run(nn::utils::rnn::PackedSequence(data, batch_sizes), state_from(stack_.kind, state));
    return {outputs.data(), last};
  }

 private:
  std::vector<CellWeights> weights_;
  nn::detail::RecurrentStack stack_;
};

detail::ThreeTensors with_both_states(const Outcome& outcome) {
  return {outcome.first, outcome.second.hidden, outcome.second.cell};
}
detail::TwoTensors with_hidden_state(const Outcome& outcome) { return {outcome.first, outcome.second.hidden}; }

CellState step(Cell kind, const Tensor& input, TensorList state, const CellWeights& weights) {
  check_weights(kind, weights);
  return nn::detail::run_cell(kind, weights, input, state_from(kind, state));
}

}  // namespace

detail::ThreeTensors lstm(const Tensor& input, TensorList state, TensorList parameters, bool has_biases,
                          int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first) {
  return with_both_states(GivenLayers(Cell::lstm, parameters, has_biases, num_layers, dropout, train, bidirectional)
                              .run(input, state, batch_first));
}

detail::ThreeTensors lstm(const Tensor& data, const Tensor& batch_sizes, TensorList state, TensorList parameters,
                          bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional) {
  return with_both_states(GivenLayers(Cell::lstm, parameters, has_biases, num_layers, dropout, train, bidirectional)
                              .run_packed(data, batch_sizes, state));
}

detail::TwoTensors gru(const Tensor& input, const Tensor& state, TensorList parameters, bool has_biases,
                       int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first) {
  return with_hidden_state(GivenLayers(Cell::gru, parameters, has_biases, num_layers, dropout, train, bidirectional)
                               .run(input, state, batch_first));
}

detail::TwoTensors gru(const Tensor& data, const Tensor& batch_sizes, const Tensor& state, TensorList parameters,
                       bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional) {
  return with_hidden_state(GivenLayers(Cell::gru, parameters, has_biases, num_layers, dropout, train, bidirectional)
                               .run_packed(data, batch_sizes, state));
}

detail::TwoTensors rnn_tanh(const Tensor& input, const Tensor& state, TensorList parameters, bool has_biases,
                            int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first) {
  return with_hidden_state(
      GivenLayers(Cell::rnn_tanh, parameters, has_biases, num_layers, dropout, train, bidirectional)
          .run(input, state, batch_first));
}

detail::TwoTensors rnn_tanh(const Tensor& data, const Tensor& batch_sizes, const Tensor& state, TensorList parameters,
                            bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional) {
  return with_hidden_state(
      GivenLayers(Cell::rnn_tanh, parameters, has_biases, num_layers, dropout, train, bidirectional)
          .run_packed(data, batch_sizes, state));
}

detail::TwoTensors rnn_relu(const Tensor& input, const Tensor& state, TensorList parameters, bool has_biases,
                            int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first) {
  return with_hidden_state(
      GivenLayers(Cell::rnn_relu, parameters, has_biases, num_layers, dropout, train, bidirectional)
          .run(input, state, batch_first));
}

detail::TwoTensors rnn_relu(const Tensor& data, const Tensor& batch_sizes, const Tensor& state, TensorList parameters,
                            bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional) {
  return with_hidden_state(
      GivenLayers(Cell::rnn_relu, parameters, has_biases, num_layers, dropout, train, bidirectional)
          .run_packed(data, batch_sizes, state));
}

detail::TwoTensors lstm_cell(const Tensor& input, TensorList state, const Tensor& weight_ih, const Tensor& weight_hh,
                             const optional<Tensor>& bias_ih, const optional<Tensor>& bias_hh) {
  const CellState next = step(Cell::lstm, input, state,
                              {weight_ih, weight_hh, bias_ih.value_or(Tensor()), bias_hh.value_or(Tensor()), Tensor()});
  return {next.hidden, next.cell};
}

Tensor gru_cell(const Tensor& input, const Tensor& state, const Tensor& weight_ih, const Tensor& weight_hh,
                const optional<Tensor>& bias_ih, const optional<Tensor>& bias_hh) {
  return step(Cell::gru, input, state,
              {weight_ih, weight_hh, bias_ih.value_or(Tensor()), bias_hh.value_or(Tensor()), Tensor()})
      .hidden;
}

Tensor rnn_tanh_cell(const Tensor& input, const Tensor& state, const Tensor& weight_ih, const Tensor& weight_hh,
                     const optional<Tensor>& bias_ih, const optional<Tensor>& bias_hh) {
  return step(Cell::rnn_tanh, input, state,
              {weight_ih, weight_hh, bias_ih.value_or(Tensor()), bias_hh.value_or(Tensor()), Tensor()})
      .hidden;
}

Tensor rnn_relu_cell(const Tensor& input, const Tensor& state, const Tensor& weight_ih, const Tensor& weight_hh,
                     const optional<Tensor>& bias_ih, const optional<Tensor>& bias_hh) {
  return step(Cell::rnn_relu, input, state,
              {weight_ih, weight_hh, bias_ih.value_or(Tensor()), bias_hh.value_or(Tensor()), Tensor()})
      .hidden;
}

}  // namespace weft
