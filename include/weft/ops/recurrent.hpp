// The recurrence of an LSTM or a GRU as one op. nn::LSTM, nn::GRU and their cells are written on it.
#pragma once

#include "weft/tensor.hpp"

namespace weft::detail {

enum class Cell : uint8_t { lstm, gru };

/// Only an LSTM has a `cell`. Each is [batch, size].
struct CellState {
  Tensor hidden;
  Tensor cell;
};

/// One layer, in one direction.
struct Recurrence {
  Cell kind = Cell::lstm;
  Tensor weight_hh;
  Tensor bias_hh;    ///< A GRU's, if it has one. An LSTM's can be added to the input's share of the gates.
  Tensor weight_hr;  ///< An LSTM's projection, if it has one.
  bool is_reversed = false;
};

/// Takes `state` through a sequence, and returns the hidden state after each step. `input_gates` is the input's share
/// of the gates: [length, batch, gates], with a length of at least 1.
Tensor run_recurrence(const Recurrence& layer, const Tensor& input_gates, CellState& state);

}  // namespace weft::detail
