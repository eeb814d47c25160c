#include "weft/nn/rnn.hpp"

#include <limits>

#include "nn/modules/draw_parameters.hpp"
#include "nn/modules/packing.hpp"
#include "weft/core.hpp"

namespace weft::nn {
namespace detail {
namespace {

using weft::detail::Recurrence;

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
  const int64_t gates = gates_of(kind) * sizes.hidden;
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

int64_t input_size_of(const CellWeights& weights) { return weights.weight_ih.size(1); }
int64_t hidden_size_of(Cell kind, const CellWeights& weights) { return weights.weight_hh.size(0) / gates_of(kind); }

// One matmul computes the input projection for every time step. Any cell but a GRU adds both biases there, so that the
// loop has no bias to add and no bias gradient to sum. It also gives `state` the dtype of the result.
Tensor input_projection(Cell kind, const Tensor& sequence, CellState& state, const CellWeights& weights) {
  // Under autocast only this matmul is narrow. The state keeps the weights' dtype, since its errors would add up.
  const ScalarType dtype = weights.weight_ih.dtype();
  const bool is_cast = autocast::is_autocast_enabled(sequence.device().type());
  WEFT_CHECK(is_cast || sequence.dtype() == dtype, name_of(kind), ": the input is ", dtype_name(sequence.dtype()),
             ", but the weights are ", dtype_name(dtype));
  if (is_cast)
    state = {.hidden = state.hidden.to(dtype), .cell = state.cell.defined() ? state.cell.to(dtype) : Tensor()};
  Tensor gates = linear(sequence, weights.weight_ih, weights.bias_ih).to(dtype);
  // Added one after the other, both biases join the matmul's epilogue. Their own sum would be a loop before it.
  if (kind != Cell::gru && weights.bias_hh.defined()) gates = gates + weights.bias_hh;
  return gates;
}

Recurrence recurrence_of(Cell kind, const CellWeights& weights, bool is_reversed) {
  return {.kind = kind,
          .weight_hh = weights.weight_hh,
          .bias_hh = kind == Cell::gru ? weights.bias_hh : Tensor(),
          .weight_hr = weights.weight_hr,
          .is_reversed = is_reversed};
}

// The gates for the steps after a sequence has ended. They keep every state finite, and an LSTM's cell state unchanged,
// since only its forget gate is open.
Tensor idle_gates(Cell kind, const Tensor& gates) {
  constexpr double kOpen = std::numeric_limits<double>::infinity();
  const Tensor shut = gates.new_full({gates.size(-1) / gates_of(kind)}, -kOpen);
  return kind == Cell::lstm ? cat({shut, -shut, shut, shut}) : shut.repeat(gates_of(kind));
}

// A packed batch runs as a padded one, so that its plan does not depend on the lengths.
Tensor sweep_packed(const Packing& packing, Recurrence layer, const Tensor& gates, CellState& state) {
  const bool is_reversed = std::exchange(layer.is_reversed, false);
  const Tensor outputs =
      run_recurrence(layer, packing.padded(gates, idle_gates(layer.kind, gates), is_reversed), state);
  state.hidden = packing.last_steps(outputs);
  return packing.packed(outputs, is_reversed);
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

RNNOptionsBase base_of(const RNNOptions& options) {
  LSTMOptions shared(options.input_size(), options.hidden_size());
  shared.num_layers(options.num_layers()).bias(options.bias()).batch_first(options.batch_first());
  shared.dropout(options.dropout()).bidirectional(options.bidirectional());
  if (std::holds_alternative<enumtype::kReLU>(options.nonlinearity())) return {kRNN_RELU, shared};
  return {kRNN_TANH, shared};
}

}  // namespace

Recurrent::Recurrent(const RNNOptionsBase& rnn_options) : options_base(rnn_options) { Recurrent::reset(); }

void Recurrent::reset() {
  const RNNOptionsBase& options = options_base;
  const char* const op = name_of(kind());
  WEFT_CHECK(options.num_layers() > 0, op, ": num_layers must be positive, but it is ", options.num_layers());
  constexpr int64_t kMostLayers = 1 << 16;
  WEFT_CHECK(options.num_layers() <= kMostLayers, op, ": num_layers is ", options.num_layers(), ", and the most is ",
             kMostLayers);
  WEFT_CHECK(options.dropout() >= 0 && options.dropout() <= 1, op, ": dropout must be from 0 to 1, but it is ",
             options.dropout());
  WEFT_CHECK(options.proj_size() == 0 ||
                 (kind() == Cell::lstm && options.proj_size() > 0 && options.proj_size() < options.hidden_size()),
             op, ": proj_size is for an LSTM, and must be less than hidden_size, but it is ", options.proj_size());
  weights_.clear();
  for (int64_t layer = 0; layer < options.num_layers(); ++layer) {
    const CellSizes sizes{.input = layer == 0 ? options.input_size() : output_size() * directions(),
                          .hidden = options.hidden_size(),
                          .projection = options.proj_size(),
                          .has_bias = options.bias()};
    for (int64_t direction = 0; direction < directions(); ++direction)
      weights_.push_back(register_weights(*this, kind(), sizes, str("_l", layer, direction == 1 ? "_reverse" : "")));
  }
  reset_parameters();
}

void Recurrent::reset_parameters() { draw_parameters(parameters(), options_base.hidden_size()); }

RecurrentStack Recurrent::layers() const {
  return {.kind = kind(),
          .weights = weights_,
          .directions = directions(),
          .is_batch_first = options_base.batch_first(),
          .dropout = options_base.dropout(),
          .is_training = is_training()};
}

std::pair<Tensor, CellState> RecurrentStack::run(const Tensor& input, const CellState& first) const {
  WEFT_CHECK((input.dim() == 2 || input.dim() == 3) && input.size(-1) == input_size_of(weights[0]), name_of(kind),
             ": the input must have 2 or 3 dims and end in ", input_size_of(weights[0]), " features, but its shape is ",
             input.sizes());
  const auto run_batch = [&](const Tensor& sequence, const CellState& state) {
    WEFT_CHECK(sequence.size(0) > 0, name_of(kind), ": the sequence is empty");
    return run_layers(sequence, sequence.size(1), state, weft::detail::run_recurrence);
  };
  if (input.dim() == 2) {
    const auto [outputs, last] =
        run_batch(input.unsqueeze(1), changed(first, [](const Tensor& each) { return each.unsqueeze(1); }));
    return {outputs.squeeze(1), changed(last, [](const Tensor& each) { return each.squeeze(1); })};
  }
  if (!is_batch_first) return run_batch(input, first);
  const auto [outputs, last] = run_batch(input.transpose(0, 1), first);
  return {outputs.transpose(0, 1), last};
}

std::pair<PackedSequence, CellState> RecurrentStack::run(const PackedSequence& input, const CellState& first) const {
  WEFT_CHECK(input.data().dim() == 2 && input.data().size(1) == input_size_of(weights[0]), name_of(kind),
             ": packed data must be rows of ", input_size_of(weights[0]), " features, but its shape is ",
             input.data().sizes());
  const Packing packing(input);
  const auto in_order = [](const CellState& state, const Tensor& order) {
    return order.defined() ? changed(state, [&](const Tensor& each) { return each.index_select(1, order); }) : state;
  };
  const auto [outputs, last] =
      run_layers(input.data(), packing.batch_sizes().front(), in_order(first, input.sorted_indices()),
                 std::bind_front(sweep_packed, std::cref(packing)));
  return {PackedSequence(outputs, input.batch_sizes(), input.sorted_indices(), input.unsorted_indices()),
          in_order(last, input.unsorted_indices())};
}

std::pair<Tensor, CellState> RecurrentStack::run_layers(Tensor sequence, int64_t batch, const CellState& first,
                                                        const Sweep& sweep) const {
  const bool has_cell = kind == Cell::lstm;
  const std::array lead{std::ssize(weights), batch};
  std::vector<Tensor> hiddens =
      state_or_zeros(kind, first.hidden, sequence, lead, weights[0].weight_hh.size(1)).unbind();
  std::vector<Tensor> cells(hiddens.size());
  if (has_cell) cells = state_or_zeros(kind, first.cell, sequence, lead, hidden_size_of(kind, weights[0])).unbind();
  for (int64_t layer = 0; layer < std::ssize(weights) / directions; ++layer) {
    if (layer > 0) sequence = weft::dropout(sequence, dropout, is_training);
    std::vector<Tensor> outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t at = (layer * directions) + direction;
      CellState state{.hidden = hiddens[at], .cell = cells[at]};
      const Tensor gates = input_projection(kind, sequence, state, weights[at]);
      outputs.push_back(sweep(recurrence_of(kind, weights[at], direction == 1), gates, state));
      hiddens[at] = state.hidden;
      cells[at] = state.cell;
    }
    sequence = outputs.size() == 1 ? outputs.front() : cat(outputs, -1);
  }
  return {sequence, {.hidden = stack(hiddens), .cell = has_cell ? stack(cells) : Tensor()}};
}

std::tuple<Tensor, Tensor> SingleStateRecurrent::forward(const Tensor& input, const Tensor& state) const {
  const auto scope = forward_scope();
  const auto [outputs, last] = layers().run(input, {.hidden = state, .cell = {}});
  return {outputs, last.hidden};
}

std::tuple<PackedSequence, Tensor> SingleStateRecurrent::forward_with_packed_input(const PackedSequence& input,
                                                                                   const Tensor& state) const {
  const auto scope = forward_scope();
  const auto [outputs, last] = layers().run(input, {.hidden = state, .cell = {}});
  return {outputs, last.hidden};
}

RecurrentCell::RecurrentCell(Cell kind, const LSTMCellOptions& cell_options) : options_base(cell_options), kind_(kind) {
  RecurrentCell::reset();
}

void RecurrentCell::reset() {
  const CellSizes sizes{
      .input = options_base.input_size(), .hidden = options_base.hidden_size(), .has_bias = options_base.bias()};
  static_cast<CellWeights&>(*this) = register_weights(*this, kind_, sizes, "");
  reset_parameters();
}

void RecurrentCell::reset_parameters() { draw_parameters(parameters(), options_base.hidden_size()); }

CellState run_cell(Cell kind, const CellWeights& weights, const Tensor& input, const CellState& state) {
  WEFT_CHECK((input.dim() == 1 || input.dim() == 2) && input.size(-1) == input_size_of(weights), name_of(kind),
             "Cell: the input must have 1 or 2 dims and end in ", input_size_of(weights),
             " features, but its shape is ", input.sizes());
  const auto checked = [&](const Tensor& given) {
    return state_or_zeros(kind, given, input, input.sizes().slice(0, input.dim() - 1), hidden_size_of(kind, weights));
  };
  CellState next{.hidden = checked(state.hidden), .cell = kind == Cell::lstm ? checked(state.cell) : Tensor()};
  if (input.dim() == 2) {
    const Tensor gates = input_projection(kind, input.unsqueeze(0), next, weights);
    run_recurrence(recurrence_of(kind, weights, /*is_reversed=*/false), gates, next);
    return next;
  }
  next =
      run_cell(kind, weights, input.unsqueeze(0), changed(next, [](const Tensor& each) { return each.unsqueeze(0); }));
  return changed(next, [](const Tensor& each) { return each.squeeze(0); });
}

}  // namespace detail

std::tuple<Tensor, std::tuple<Tensor, Tensor>> LSTMImpl::forward(
    const Tensor& input, const optional<std::tuple<Tensor, Tensor>>& state) const {
  const auto scope = forward_scope();
  const auto [outputs, last] = layers().run(input, detail::state_of(state));
  return {outputs, {last.hidden, last.cell}};
}

std::tuple<utils::rnn::PackedSequence, LSTMImpl::State> LSTMImpl::forward_with_packed_input(
    const utils::rnn::PackedSequence& input, const optional<State>& state) const {
  const auto scope = forward_scope();
  const auto [outputs, last] = layers().run(input, detail::state_of(state));
  return {outputs, {last.hidden, last.cell}};
}

RNNImpl::RNNImpl(const RNNOptions& rnn_options) : Cloning(detail::base_of(rnn_options)), options(rnn_options) {}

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

RNNCellImpl::RNNCellImpl(const RNNCellOptions& cell_options)
    : Cloning(std::holds_alternative<enumtype::kReLU>(cell_options.nonlinearity()) ? detail::Cell::rnn_relu
                                                                                   : detail::Cell::rnn_tanh,
              LSTMCellOptions(cell_options.input_size(), cell_options.hidden_size()).bias(cell_options.bias())),
      options(cell_options) {}

Tensor RNNCellImpl::forward(const Tensor& input, const Tensor& state) const {
  const auto scope = forward_scope();
  return run(input, {.hidden = state, .cell = {}}).hidden;
}

}  // namespace weft::nn
