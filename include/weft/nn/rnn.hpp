// Recurrent layers. On the CPU, one plan serves sequences of every length. Every
// parameter starts uniform within ±1/sqrt(hidden_size), and a state that is not given starts as zeros.
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/ops/recurrent.hpp"

namespace weft::nn {

struct LSTMOptions {
  LSTMOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  WEFT_ARG(int64_t, input_size);
  WEFT_ARG(int64_t, hidden_size);
  WEFT_ARG(int64_t, num_layers) = 1;
  WEFT_ARG(bool, bias) = true;
  /// Whether sequences are [batch, length, features], rather than [length, batch, features].
  WEFT_ARG(bool, batch_first) = false;
  /// On the output of every layer but the last.
  WEFT_ARG(double, dropout) = 0;
  WEFT_ARG(bool, bidirectional) = false;
  /// If it is not 0, each hidden state is projected to this size. A GRU has no projection.
  WEFT_ARG(int64_t, proj_size) = 0;
};
using GRUOptions = LSTMOptions;

struct LSTMCellOptions {
  LSTMCellOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  WEFT_ARG(int64_t, input_size);
  WEFT_ARG(int64_t, hidden_size);
  WEFT_ARG(bool, bias) = true;
};
using GRUCellOptions = LSTMCellOptions;

std::string describe(const LSTMOptions& options);
std::string describe(const LSTMCellOptions& options);

namespace detail {

using weft::detail::Cell;
using weft::detail::CellState;

/// Of one layer, in one direction. Those that it lacks are undefined.
struct CellWeights {
  Tensor weight_ih;
  Tensor weight_hh;
  Tensor bias_ih;
  Tensor bias_hh;
  Tensor weight_hr;
};

class Recurrent : public Layer<LSTMOptions> {
 public:
  void reset_parameters();
  /// A tuning hint, which weft has no use for.
  void flatten_parameters() {}
  std::vector<Tensor> all_weights() const { return parameters(); }

 protected:
  Recurrent(Cell kind, const LSTMOptions& rnn_options);

  /// The last layer's outputs, and the last states.
  std::pair<Tensor, CellState> run(const Tensor& input, const CellState& first) const;

 private:
  int64_t directions() const { return options.bidirectional() ? 2 : 1; }
  int64_t output_size() const { return options.proj_size() > 0 ? options.proj_size() : options.hidden_size(); }
  std::pair<Tensor, CellState> run_batch(Tensor sequence, const CellState& first) const;

  Cell kind_;
  std::vector<CellWeights> weights_;  // By layer, and then by direction.
};

class RecurrentCell : public Layer<LSTMCellOptions>, public CellWeights {
 public:
  void reset_parameters();

 protected:
  RecurrentCell(Cell kind, const LSTMCellOptions& cell_options);

  CellState run(const Tensor& input, const CellState& state) const;

 private:
  Cell kind_;
};

}  // namespace detail

/// A state is [layers × directions, batch, size]. A sequence, and its states, may come without the dim of the batch.
class LSTMImpl : public detail::Recurrent {
 public:
  LSTMImpl(int64_t input_size, int64_t hidden_size) : LSTMImpl(LSTMOptions(input_size, hidden_size)) {}
  explicit LSTMImpl(const LSTMOptions& lstm_options) : Recurrent(detail::Cell::lstm, lstm_options) {}

  /// The outputs, and the last hidden and cell states.
  std::tuple<Tensor, std::tuple<Tensor, Tensor>> forward(const Tensor& input,
                                                         const optional<std::tuple<Tensor, Tensor>>& state = {}) const;
};
WEFT_MODULE(LSTM);

class GRUImpl : public detail::Recurrent {
 public:
  GRUImpl(int64_t input_size, int64_t hidden_size) : GRUImpl(GRUOptions(input_size, hidden_size)) {}
  explicit GRUImpl(const GRUOptions& gru_options) : Recurrent(detail::Cell::gru, gru_options) {}

  /// The outputs, and the last state.
  std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& state = {}) const;
};
WEFT_MODULE(GRU);

/// One step. The input and the states are [batch, size] or [size].
class LSTMCellImpl : public detail::RecurrentCell {
 public:
  LSTMCellImpl(int64_t input_size, int64_t hidden_size) : LSTMCellImpl(LSTMCellOptions(input_size, hidden_size)) {}
  explicit LSTMCellImpl(const LSTMCellOptions& cell_options) : RecurrentCell(detail::Cell::lstm, cell_options) {}

  std::tuple<Tensor, Tensor> forward(const Tensor& input, const optional<std::tuple<Tensor, Tensor>>& state = {}) const;
};
WEFT_MODULE(LSTMCell);

class GRUCellImpl : public detail::RecurrentCell {
 public:
  GRUCellImpl(int64_t input_size, int64_t hidden_size) : GRUCellImpl(GRUCellOptions(input_size, hidden_size)) {}
  explicit GRUCellImpl(const GRUCellOptions& cell_options) : RecurrentCell(detail::Cell::gru, cell_options) {}

  Tensor forward(const Tensor& input, const Tensor& state = {}) const;
};
WEFT_MODULE(GRUCell);

}  // namespace weft::nn
