// One recurrent layer over a whole sequence, as one op that decomposes into a loop over the time steps.
#include "weft/ops/recurrent.hpp"

#include "autograd/vjp.hpp"
#include "ops/loop.hpp"
#include "ops/reductions.hpp"

namespace weft {
namespace ops {
namespace {

struct RecurrentForm {
  detail::Cell kind = detail::Cell::lstm;
  bool has_extra = false;  // An LSTM's projection, or a GRU's bias.
  bool is_reversed = false;
  bool has_gradient = false;
  int64_t hidden_size = 0;
  int64_t unrolled_length = 0;  // See loop_attribute().

  bool is_lstm() const { return kind == detail::Cell::lstm; }
  // Only a GRU keeps its input and hidden projections apart.
  bool is_gru() const { return kind == detail::Cell::gru; }
  std::string name() const { return std::array{"lstm", "gru", "rnn_tanh", "rnn_relu"}.at(static_cast<size_t>(kind)); }
  size_t states() const { return is_lstm() ? 2 : 1; }
  bool projects() const { return is_lstm() && has_extra; }
  // The operands are the input projection (x·W_ihᵀ + b), the initial states, weight_hh, and the extra if there is one.
  size_t weight() const { return 1 + states(); }
  size_t operands() const { return weight() + (has_extra ? 2 : 1); }

  Attributes attributes() const {
    return {{"cell", static_cast<int>(kind)}, {is_lstm() ? "has_projection" : "has_bias", has_extra},
            {"is_reversed", is_reversed},     {"has_gradient", has_gradient},
            {"hidden_size", hidden_size},     {"unrolled", unrolled_length}};
  }
};

Variables part_of_list(const Variables& list, size_t first, size_t count) {
  return {list.begin() + first, list.begin() + first + count};
}

// Between one step of a sequence, [1, batch, size], and [batch, size].
Variable as_step(const Variable& block) { return reshape(block, ShapeRef(block.shape()).slice(1)); }
Variable as_block(const Variable& step) { return reshape(step, {1, step.shape()[0], step.shape()[1]}); }

// The sum over the time steps of aᵀ·b, as one matmul.
Variable summed_over_steps(const Variable& a, const Variable& b) {
  const auto as_rows = [](const Variable& each) {
    return reshape(each, {each.shape()[0] * each.shape()[1], each.shape()[2]});
  };
  return matmul(transpose_matrices(as_rows(a)), as_rows(b));
}

// The pointwise part of a step: the next states, before any projection. `gates` is the sum of the input and hidden
// projections. A GRU needs the two separately, so there `gates` is only the hidden projection.
Variables next_states(const RecurrentForm& form, const Variable& gates, const Variable& input_gates,
                      const Variables& states) {
  const auto gate = [&](const Variable& all, int64_t which) {
    return piece(all, {.dim = 1, .start = which * form.hidden_size, .length = form.hidden_size});
  };
  const auto sigmoid = [](const Variable& x) { return pointwise(ScalarOp::sigmoid, x); };
  const auto tanh = [](const Variable& x) { return pointwise(ScalarOp::tanh, x); };
  if (form.kind == detail::Cell::rnn_tanh) return {tanh(gates)};
  if (form.kind == detail::Cell::rnn_relu)
    return {zero_where(gates <= zero_like(gates), piecewise_linear_input(gates))};
  if (form.is_lstm()) {
    const Variable cell = (sigmoid(gate(gates, 1)) * states[1]) + (sigmoid(gate(gates, 0)) * tanh(gate(gates, 2)));
    return {sigmoid(gate(gates, 3)) * tanh(cell), cell};
  }
  const Variable fresh = tanh(gate(input_gates, 2) + (sigmoid(gate(input_gates, 0) + gate(gates, 0)) * gate(gates, 2)));
  return {fresh + (sigmoid(gate(input_gates, 1) + gate(gates, 1)) * (states[0] - fresh))};
}

// The forward op's results: each step's hidden state, and the last states. For the gradient, each step's gates and the
// states that it began with follow.
ValueTypes recurrent_shape_rule(const RecurrentForm& form, const ShapeRule& rule) {
  const ShapeRef input = rule.shape(0);
  const auto sequence_of = [&](size_t state) {
    return trace::ValueType{.dtype = rule.type(0).dtype, .shape = {input[0], input[1], rule.shape(state).back()}};
  };
  rule.same(rule.shape(form.weight()), {input[2], rule.shape(1).back()});
  ValueTypes results{sequence_of(1)};
  for (size_t state = 1; state <= form.states(); ++state) {
    rule.equal(rule.shape(state)[0], input[1]);
    results.push_back(rule.type(state));
  }
  if (!form.has_gradient) return results;
  results.push_back(rule.type(0));
  for (size_t state = 1; state <= form.states(); ++state) results.push_back(sequence_of(state));
  return results;
}

// Backpropagation through time. The loop carries the states' gradients, and each weight's gradient is one matmul after
// the loop. The operands are the forward op's, then its saved gates and states, then the gradients of its other
// results. The results are the gradients of the forward op's operands.
class RecurrentBackward final : public Operator {
 public:
  explicit RecurrentBackward(const RecurrentForm& form) : form_(form) {}

  std::string name() const override { return form_.name() + "_backward"; }
  Attributes attributes() const override { return form_.attributes(); }

  ValueTypes shape_rule(const ShapeRule& rule) const override {
    const ValueTypes forward = recurrent_shape_rule(form_, rule);
    const size_t half = forward.size() / 2;
    for (size_t i = 0; i < forward.size(); ++i)
      rule.same(rule.shape(form_.operands() + i), forward[(half + i) % forward.size()].shape);
    ValueTypes gradients;
    for (size_t i = 0; i < form_.operands(); ++i) gradients.push_back(rule.type(i));
    return gradients;
  }

  Variables decompose(const Call& call) const override {
    const size_t states = form_.states();
    const size_t saved = form_.operands();
    // The sequences are the gates, the states before each step, the hidden states' gradient, and a GRU's input.
    Loop loop{.rows = call[0].shape()[0],
              .is_reversed = !form_.is_reversed,
              .carried = part_of_list(call.operands, saved + states + 2, states),
              .sequences = part_of_list(call.operands, saved, states + 2),
              .invariants = part_of_list(call.operands, form_.weight(), form_.projects() ? 2 : 1)};
    if (form_.is_gru()) loop.sequences.push_back(call[0]);
    const auto [d_states, by_step] = run_loop(call, loop, [&](const Iteration& at) { return step_back(at); });

    const Variable& d_gates = by_step[0];
    Variables gradients{form_.is_gru() ? by_step[1] : d_gates};
    gradients.insert(gradients.end(), d_states.begin(), d_states.end());
    gradients.push_back(summed_over_steps(d_gates, call[saved + 1]));
    if (form_.projects()) gradients.push_back(summed_over_steps(by_step[1], by_step[2]));
    if (form_.is_gru() && form_.has_extra)
      gradients.push_back(reduce(ScalarOp::add, d_gates, trace::all_dims(2), false));
    return gradients;
  }

 private:
  // One step of the backward loop. It stacks the gates' gradient, followed by the input projection's gradient for a
  // GRU, or by the two operands of weight_hr's gradient for an LSTM with a projection.
  LoopResults step_back(const Iteration& at) const {
    const size_t states = form_.states();
    const Variable gates = new_leaf(as_step(at.blocks[0]));
    const Variable input_gates = form_.is_gru() ? new_leaf(as_step(at.blocks.back())) : Variable();
    Variables before;
    for (size_t i = 1; i <= states; ++i) before.push_back(new_leaf(as_step(at.blocks[i])));
    const Variables after = next_states(form_, gates, input_gates, before);

    const Variable d_hidden = at.carried[0] + as_step(at.blocks[states + 1]);
    Variables seeds = at.carried;
    seeds[0] = form_.projects() ? matmul(d_hidden, at.invariants[1]) : d_hidden;
    // before.back() is an LSTM's cell state, or another cell's hidden state.
    Variables leaves{gates, before.back()};
    if (input_gates) leaves.push_back(input_gates);
    const Variables gradients = differentiate(after, seeds, leaves);

    const Variable through_gates = matmul(gradients[0], at.invariants[0]);
    if (form_.is_gru())
      return {.carried = {through_gates + gradients[1]}, .stacked = {as_block(gradients[0]), as_block(gradients[2])}};
    LoopResults results{.carried = {through_gates}, .stacked = {as_block(gradients[0])}};
    if (form_.is_lstm()) results.carried.push_back(gradients[1]);
    if (form_.projects()) {
      results.stacked.push_back(as_block(d_hidden));
      results.stacked.push_back(as_block(after[0].detached()));
    }
    return results;
  }

  RecurrentForm form_;
};

class Recurrent final : public Operator {
 public:
  explicit Recurrent(const RecurrentForm& form) : form_(form) {}

  std::string name() const override { return form_.name(); }
  Attributes attributes() const override { return form_.attributes(); }
  ValueTypes shape_rule(const ShapeRule& rule) const override { return recurrent_shape_rule(form_, rule); }

  Variables decompose(const Call& call) const override {
    const Loop loop{.rows = call[0].shape()[0],
                    .is_reversed = form_.is_reversed,
                    .carried = part_of_list(call.operands, 1, form_.states()),
                    .sequences = {call[0]},
                    .invariants = part_of_list(call.operands, form_.weight(), form_.has_extra ? 2 : 1)};
    auto [last, results] = run_loop(call, loop, [&](const Iteration& at) { return step(at); });
    results.insert(results.begin() + 1, last.begin(), last.end());
    return results;
  }

  ad::Gradients vjp(const ad::VjpContext& context) const override {
    if (context.create_graph) return Operator::vjp(context);
    const Variable* const results = &context.saved[form_.operands()];
    const size_t outputs = 1 + form_.states();
    Variables operands = part_of_list(context.saved, 0, form_.operands());
    operands.insert(operands.end(), results + outputs, context.saved.end());
    for (size_t i = 0; i < outputs; ++i) {
      const Variable gradient = context.gradient_of(i);
      operands.push_back(gradient ? gradient : ad::zeros(results[i].dtype(), results[i].shape()));
    }
    return call<RecurrentBackward>(operands, form_);
  }

 private:
  LoopResults step(const Iteration& at) const {
    const Variable input_gates = as_step(at.blocks[0]);
    Variable gates = matmul(at.carried[0], transpose_matrices(at.invariants[0]));
    if (!form_.is_gru() || form_.has_extra) gates = gates + (form_.is_gru() ? at.invariants[1] : input_gates);
    LoopResults results{.carried = next_states(form_, gates, input_gates, at.carried), .stacked = {}};
    if (form_.projects()) results.carried[0] = matmul(results.carried[0], transpose_matrices(at.invariants[1]));
    results.stacked.push_back(as_block(results.carried[0]));
    if (!form_.has_gradient) return results;
    results.stacked.push_back(as_block(gates));
    for (const Variable& state : at.carried) results.stacked.push_back(as_block(state));
    return results;
  }

  RecurrentForm form_;
};

}  // namespace
}  // namespace ops

Tensor detail::run_recurrence(const Recurrence& layer, const Tensor& input_gates, CellState& state) {
  const bool is_lstm = layer.kind == Cell::lstm;
  const char* const op = name_of(layer.kind);
  const ScalarType dtype = input_gates.dtype();
  const int64_t length = input_gates.size(0);
  const int64_t gates = input_gates.size(2);
  const int64_t hidden_size = gates / gates_of(layer.kind);
  const int64_t output_size = state.hidden.size(1);
  const trace::Size batch = runtime::shape_of(input_gates)[1];

  ops::Variables operands;
  const auto add = [&](const char* role, const Tensor& tensor, const trace::Shape& shape) {
    WEFT_CHECK(tensor.dtype() == dtype, op, ": the input is ", dtype_name(dtype), ", but ", role, " is ",
               dtype_name(tensor.dtype()));
    WEFT_CHECK(runtime::may_equal(runtime::shape_of(tensor), shape), op, ": ", role, " must have shape ",
               trace::ShapeRef(shape), ", but it has ", tensor.sizes());
    runtime::check_same_device(op, input_gates, tensor);
    operands.push_back(runtime::with_shape(op, runtime::read_floating(op, tensor, dtype), shape));
  };
  add("the input", input_gates, {length, batch, gates});
  add("the hidden state", state.hidden, {batch, layer.weight_hr.defined() ? output_size : hidden_size});
  if (is_lstm) add("the cell state", state.cell, {batch, hidden_size});
  add("weight_hh", layer.weight_hh, {gates, output_size});
  if (layer.weight_hr.defined()) add("weight_hr", layer.weight_hr, {output_size, hidden_size});
  if (layer.bias_hh.defined()) add("bias_hh", layer.bias_hh, {gates});

  const ops::RecurrentForm form{.kind = layer.kind,
                                .has_extra = layer.weight_hr.defined() || layer.bias_hh.defined(),
                                .is_reversed = layer.is_reversed,
                                .has_gradient = ad::requires_grad(operands),
                                .hidden_size = hidden_size,
                                .unrolled_length = ops::loop_attribute(operands.front(), length)};
  const ops::Variables results = ops::call<ops::Recurrent>(operands, form);
  state = {.hidden = runtime::wrap(cast(results[1], dtype)),
           .cell = is_lstm ? runtime::wrap(cast(results[2], dtype)) : Tensor()};
  return runtime::wrap(cast(results[0], dtype));
}

}  // namespace weft
