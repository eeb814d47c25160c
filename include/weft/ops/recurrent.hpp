// The recurrence of an LSTM, a GRU or a plain RNN as one op. The recurrent modules and their cells are written on it.
#pragma once

#include "weft/tensor.hpp"

namespace weft::detail {

enum class Cell : uint8_t { lstm, gru, rnn_tanh, rnn_relu };

constexpr const char* name_of(Cell kind) {
  return std::array{"LSTM", "GRU", "RNN", "RNN"}.at(static_cast<size_t>(kind));
}
/// The rows of a weight, for each hidden unit.
constexpr int64_t gates_of(Cell kind) { return std::array{4, 3, 1, 1}.at(static_cast<size_t>(kind)); }

/// Only an LSTM has a `cell`. Each is [batch, size].
struct CellState {
  Tensor hidden;
  Tensor cell;
};

/// One layer, in one direction.
struct Recurrence {
  Cell kind = Cell::lstm;
  Tensor weight_hh;
  Tensor bias_hh;    ///< A GRU's, if it has one. Any other cell adds its own to `input_gates` instead.
  Tensor weight_hr;  ///< An LSTM's projection, if it has one.
  bool is_reversed = false;
};

/// Advances `state` through a sequence, and returns the hidden state after each step. `input_gates` is the input
/// projection, x·W_ihᵀ + b, as [length, batch, gates] with a length of at least 1.
Tensor run_recurrence(const Recurrence& layer, const Tensor& input_gates, CellState& state);

}  // namespace weft::detail
