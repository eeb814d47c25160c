#include "weft/nn/rnn.hpp"

#include <cmath>

#include "weft/core.hpp"
#include "weft/nn/init.hpp"

namespace weft::nn {
namespace detail {
namespace {

const char* name_of(Cell kind) { return kind == Cell::lstm ? "LSTM" : "GRU"; }

struct CellSizes {
  int64_t input = 0;
  int64_t hidden = 0;
  int64_t projection = 0;
  bool has_bias = true;
};

CellWeights register_weights(Module& module, Cell kind, const CellSizes& sizes, const std::string& suffix) {
  WEFT_CHECK(sizes.input > 0 && sizes.hidden > 0, name_of(kind), ": the sizes must be positive, but are ", sizes.input,
             " and ", sizes.hidden);
  WEFT_CHECK(sizes.hidden <= INT32_MAX, name_of(kind), ": hidden_size ", sizes.hidden, " is too large");
  const int64_t gates = (kind == Cell::lstm ? 4 : 3) * sizes.hidden;
  const auto add = [&](const char* name, IntArrayRef shape) {
    return module.register_parameter(name + suffix, weft::empty(shape));
  };
  CellWeights weights;
  weights.weight_ih = add("weight_ih", {gates, sizes.input});
  weights.weight_hh = add("weight_hh", {gates, sizes.projection > 0 ? sizes.projection : sizes.hidden});
  if (sizes.has_bias) {
    weights.bias_ih = add("bias_ih", {gates});
    weights.bias_hh = add("bias_hh", {gates});
  }
  if (sizes.projection > 0) weights.weight_hr = add("weight_hr", {sizes.projection, sizes.hidden});
  return weights;
}

void draw_parameters(const Module& module, int64_t hidden_size) {
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_size));
  for (const Tensor& parameter : module.parameters()) init::uniform_(parameter, -bound, bound);
}

// Advances `state` through a whole sequence, and returns the outputs. One matmul computes the input projection for
// every time step. An LSTM adds both biases there, so that the loop has no bias to add and no bias gradient to sum.
Tensor sweep(Cell kind, const Tensor& sequence, CellState& state, const CellWeights& weights, bool is_reversed) {
  // Under autocast only this matmul is narrow. The state keeps the weights' dtype, since its errors would add up.
  const ScalarType dtype = weights.weight_ih.dtype();
  const bool is_cast = autocast::is_autocast_enabled(sequence.device().type());
  WEFT_CHECK(is_cast || sequence.dtype() == dtype, name_of(kind), ": the input is ", dtype_name(sequence.dtype()),
             ", but the weights are ", dtype_name(dtype));
  if (is_cast)
    state = {.hidden = state.hidden.to(dtype), .cell = state.cell.defined() ? state.cell.to(dtype) : Tensor()};
  Tensor gates = linear(sequence, weights.weight_ih, weights.bias_ih).to(dtype);
  // Added one after the other, both biases join the matmul's epilogue. Their own sum would be a loop before it.
  if (kind == Cell::lstm && weights.bias_hh.defined()) gates = gates + weights.bias_hh;
  return run_recurrence({.kind = kind,
                         .weight_hh = weights.weight_hh,
                         .bias_hh = kind == Cell::gru ? weights.bias_hh : Tensor(),
                         .weight_hr = weights.weight_hr,
                         .is_reversed = is_reversed},
                        gates, state);
}

// `state`, which must have the shape `lead` and then `size`, or zeros if it is undefined.
Tensor state_or_zeros(Cell kind, const Tensor& state, const Tensor& input, IntArrayRef lead, int64_t size) {
  std::vector<int64_t> shape = lead.vec();
  shape.push_back(size);
  if (!state.defined()) return input.new_zeros(shape);
  WEFT_CHECK(state.sizes() == IntArrayRef(shape), name_of(kind), ": a state must have shape ", IntArrayRef(shape),
             ", but it has ", state.sizes());
  return state;
}

template <class Change>
CellState changed(const CellState& state, const Change& change) {
  return {.hidden = state.hidden.defined() ? change(state.hidden) : Tensor(),
          .cell = state.cell.defined() ? change(state.cell) : Tensor()};
}

CellState state_of(const optional<std::tuple<Tensor, Tensor>>& pair) {
  return pair ? CellState{.hidden = std::get<0>(*pair), .cell = std::get<1>(*pair)} : CellState();
}

}  // namespace

Recurrent::Recurrent(Cell kind, const LSTMOptions& rnn_options) : Layer(rnn_options), kind_(kind) {
  const char* const op = name_of(kind);
  WEFT_CHECK(options.num_layers() > 0, op, ": num_layers must be positive, but it is ", options.num_layers());
  constexpr int64_t kMostLayers = 1 << 16;
  WEFT_CHECK(options.num_layers() <= kMostLayers, op, ": num_layers is ", options.num_layers(), ", and the most is ",
             kMostLayers);
  WEFT_CHECK(options.dropout() >= 0 && options.dropout() <= 1, op, ": dropout must be from 0 to 1, but it is ",
             options.dropout());
  WEFT_CHECK(options.proj_size() == 0 ||
                 (kind == Cell::lstm && options.proj_size() > 0 && options.proj_size() < options.hidden_size()),
             op, ": proj_size is for an LSTM, and must be less than hidden_size, but it is ", options.proj_size());
  for (int64_t layer = 0; layer < options.num_layers(); ++layer) {
    const CellSizes sizes{.input = layer == 0 ? options.input_size() : output_size() * directions(),
                          .hidden = options.hidden_size(),
                          .projection = options.proj_size(),
                          .has_bias = options.bias()};
    for (int64_t direction = 0; direction < directions(); ++direction)
      weights_.push_back(register_weights(*this, kind, sizes, str("_l", layer, direction == 1 ? "_reverse" : "")));
  }
  reset_parameters();
}

void Recurrent::reset_parameters() { draw_parameters(*this, options.hidden_size()); }

std::pair<Tensor, CellState> Recurrent::run(const Tensor& input, const CellState& first) const {
  WEFT_CHECK((input.dim() == 2 || input.dim() == 3) && input.size(-1) == options.input_size(), name_of(kind_),
             ": the input must have 2 or 3 dims and end in ", options.input_size(), " features, but its shape is ",
             input.sizes());
  if (input.dim() == 2) {
    const auto [outputs, last] =
        run_batch(input.unsqueeze(1), changed(first, [](const Tensor& each) { return each.unsqueeze(1); }));
    return {outputs.squeeze(1), changed(last, [](const Tensor& each) { return each.squeeze(1); })};
  }
  if (!options.batch_first()) return run_batch(input, first);
  const auto [outputs, last] = run_batch(input.transpose(0, 1), first);
  return {outputs.transpose(0, 1), last};
}

std::pair<Tensor, CellState> Recurrent::run_batch(Tensor sequence, const CellState& first) const {
  WEFT_CHECK(sequence.size(0) > 0, name_of(kind_), ": the sequence is empty");
  const std::array lead{std::ssize(weights_), sequence.size(1)};
  std::vector<Tensor> hiddens = state_or_zeros(kind_, first.hidden, sequence, lead, output_size()).unbind();
  std::vector<Tensor> cells(hiddens.size());
  if (kind_ == Cell::lstm) cells = state_or_zeros(kind_, first.cell, sequence, lead, options.hidden_size()).unbind();

  for (int64_t layer = 0; layer < options.num_layers(); ++layer) {
    if (layer > 0) sequence = dropout(sequence, options.dropout(), is_training());
    std::vector<Tensor> outputs;
    for (int64_t direction = 0; direction < directions(); ++direction) {
      const int64_t at = (layer * directions()) + direction;
      CellState state{.hidden = hiddens[at], .cell = cells[at]};
      outputs.push_back(sweep(kind_, sequence, state, weights_[at], direction == 1));
      hiddens[at] = state.hidden;
      cells[at] = state.cell;
    }
    sequence = outputs.size() == 1 ? outputs.front() : cat(outputs, -1);
  }
  return {sequence, {.hidden = stack(hiddens), .cell = kind_ == Cell::lstm ? stack(cells) : Tensor()}};
}

RecurrentCell::RecurrentCell(Cell kind, const LSTMCellOptions& cell_options)
    : Layer(cell_options),
      CellWeights(register_weights(
          *this, kind, {.input = options.input_size(), .hidden = options.hidden_size(), .has_bias = options.bias()},
          "")),
      kind_(kind) {
  reset_parameters();
}

void RecurrentCell::reset_parameters() { draw_parameters(*this, options.hidden_size()); }

CellState RecurrentCell::run(const Tensor& input, const CellState& state) const {
  WEFT_CHECK((input.dim() == 1 || input.dim() == 2) && input.size(-1) == options.input_size(), name_of(kind_),
             "Cell: the input must have 1 or 2 dims and end in ", options.input_size(), " features, but its shape is ",
             input.sizes());
  const auto checked = [&](const Tensor& given) {
    return state_or_zeros(kind_, given, input, input.sizes().slice(0, input.dim() - 1), options.hidden_size());
  };
  CellState next{.hidden = checked(state.hidden), .cell = kind_ == Cell::lstm ? checked(state.cell) : Tensor()};
  if (input.dim() == 2) {
    sweep(kind_, input.unsqueeze(0), next, *this, false);
    return next;
  }
  next = run(input.unsqueeze(0), changed(next, [](const Tensor& each) { return each.unsqueeze(0); }));
  return changed(next, [](const Tensor& each) { return each.squeeze(0); });
}

}  // namespace detail

std::tuple<Tensor, std::tuple<Tensor, Tensor>> LSTMImpl::forward(
    const Tensor& input, const optional<std::tuple<Tensor, Tensor>>& state) const {
  const auto scope = forward_scope();
  const auto [outputs, last] = run(input, detail::state_of(state));
  return {outputs, {last.hidden, last.cell}};
}

std::tuple<Tensor, Tensor> GRUImpl::forward(const Tensor& input, const Tensor& state) const {
  const auto scope = forward_scope();
  const auto [outputs, last] = run(input, {.hidden = state, .cell = {}});
  return {outputs, last.hidden};
}

std::tuple<Tensor, Tensor> LSTMCellImpl::forward(const Tensor& input,
                                                 const optional<std::tuple<Tensor, Tensor>>& state) const {
  const auto scope = forward_scope();
  const detail::CellState next = run(input, detail::state_of(state));
  return {next.hidden, next.cell};
}

Tensor GRUCellImpl::forward(const Tensor& input, const Tensor& state) const {
  const auto scope = forward_scope();
  return run(input, {.hidden = state, .cell = {}}).hidden;
}

}  // namespace weft::nn
