// Recurrent layers. On the CPU, one plan serves sequences of every length. Every
// parameter starts uniform within ±1/sqrt(hidden_size), and a state that is not given starts as zeros.
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/nn/packed_sequence.hpp"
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

struct RNNOptions {
  using nonlinearity_t = std::variant<enumtype::kTanh, enumtype::kReLU>;

  RNNOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  WEFT_ARG(int64_t, input_size);
  WEFT_ARG(int64_t, hidden_size);
  WEFT_ARG(int64_t, num_layers) = 1;
  WEFT_ARG(nonlinearity_t, nonlinearity) = kTanh;
  WEFT_ARG(bool, bias) = true;
  WEFT_ARG(bool, batch_first) = false;
  WEFT_ARG(double, dropout) = 0;
  WEFT_ARG(bool, bidirectional) = false;
};

struct RNNCellOptions {
  using nonlinearity_t = std::variant<enumtype::kTanh, enumtype::kReLU>;

  RNNCellOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}

  WEFT_ARG(int64_t, input_size);
  WEFT_ARG(int64_t, hidden_size);
  WEFT_ARG(bool, bias) = true;
  WEFT_ARG(nonlinearity_t, nonlinearity) = kTanh;
};

std::string describe(const LSTMOptions& options);
std::string describe(const RNNCellOptions& options);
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

struct RNNOptionsBase : LSTMOptions {
  /// In the order of `Cell`.
  using rnn_options_base_mode_t =
      std::variant<enumtype::kLSTM, enumtype::kGRU, enumtype::kRNN_TANH, enumtype::kRNN_RELU>;

  RNNOptionsBase(rnn_options_base_mode_t mode, const LSTMOptions& options) : LSTMOptions(options), mode_(mode) {}
  WEFT_ARG(rnn_options_base_mode_t, mode);
};

using utils::rnn::PackedSequence;

/// The layers that a recurrent module or function runs.
struct RecurrentStack {
  /// Runs one layer in one direction, from its input projection. It advances the state, and returns the outputs.
  using Sweep = std::function<Tensor(const weft::detail::Recurrence&, const Tensor& gates, CellState&)>;

  /// The last layer's outputs, and the last states.
  std::pair<Tensor, CellState> run(const Tensor& input, const CellState& first) const;
  std::pair<PackedSequence, CellState> run(const PackedSequence& input, const CellState& first) const;
  std::pair<Tensor, CellState> run_layers(Tensor sequence, int64_t batch, const CellState& first,
                                          const Sweep& sweep) const;

  Cell kind = Cell::lstm;
  ArrayRef<CellWeights> weights;  ///< By layer, and then by direction.
  int64_t directions = 1;
  bool is_batch_first = false;
  double dropout = 0;
  bool is_training = false;
};

/// One step of one layer.
CellState run_cell(Cell kind, const CellWeights& weights, const Tensor& input, const CellState& state);

class Recurrent : public Printed {
 public:
  explicit Recurrent(const RNNOptionsBase& rnn_options);

  void reset() override;
  void reset_parameters();
  /// A tuning hint, which weft has no use for.
  void flatten_parameters() {}
  std::vector<Tensor> all_weights() const { return parameters(); }

  RNNOptionsBase options_base;

 protected:
  RecurrentStack layers() const;

 private:
  std::string settings() const override { return describe(options_base); }
  Cell kind() const { return static_cast<Cell>(options_base.mode().index()); }
  int64_t directions() const { return options_base.bidirectional() ? 2 : 1; }
  int64_t output_size() const {
    return options_base.proj_size() > 0 ? options_base.proj_size() : options_base.hidden_size();
  }

  std::vector<CellWeights> weights_;  // By layer, and then by direction.
};

/// A GRU or a plain RNN, whose state is one tensor.
class SingleStateRecurrent : public Recurrent {
 public:
  using Recurrent::Recurrent;

  /// The outputs, and the last state.
  std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& state = {}) const;
  std::tuple<PackedSequence, Tensor> forward_with_packed_input(const PackedSequence& input,
                                                               const Tensor& state = {}) const;
};

class RecurrentCell : public Printed, public CellWeights {
 public:
  RecurrentCell(Cell kind, const LSTMCellOptions& cell_options);

  void reset() override;
  void reset_parameters();

  LSTMCellOptions options_base;

 protected:
  CellState run(const Tensor& input, const CellState& state) const { return run_cell(kind_, *this, input, state); }

 private:
  std::string settings() const override { return describe(options_base); }

  Cell kind_;
};

}  // namespace detail

/// A state is [layers × directions, batch, size]. A sequence, and its states, may come without the dim of the batch.
class LSTMImpl : public detail::Cloning<LSTMImpl, detail::Recurrent> {
 public:
  using State = std::tuple<Tensor, Tensor>;

  LSTMImpl(int64_t input_size, int64_t hidden_size) : LSTMImpl(LSTMOptions(input_size, hidden_size)) {}
  explicit LSTMImpl(const LSTMOptions& lstm_options)
      : Cloning(detail::RNNOptionsBase(kLSTM, lstm_options)), options(lstm_options) {}

  /// The outputs, and the last hidden and cell states.
  std::tuple<Tensor, State> forward(const Tensor& input, const optional<State>& state = {}) const;
  std::tuple<utils::rnn::PackedSequence, State> forward_with_packed_input(const utils::rnn::PackedSequence& input,
                                                                          const optional<State>& state = {}) const;

  LSTMOptions options;
};
WEFT_MODULE(LSTM);

class GRUImpl : public detail::Cloning<GRUImpl, detail::SingleStateRecurrent> {
 public:
  GRUImpl(int64_t input_size, int64_t hidden_size) : GRUImpl(GRUOptions(input_size, hidden_size)) {}
  explicit GRUImpl(const GRUOptions& gru_options)
      : Cloning(detail::RNNOptionsBase(kGRU, gru_options)), options(gru_options) {}

  GRUOptions options;
};
WEFT_MODULE(GRU);

class RNNImpl : public detail::Cloning<RNNImpl, detail::SingleStateRecurrent> {
 public:
  RNNImpl(int64_t input_size, int64_t hidden_size) : RNNImpl(RNNOptions(input_size, hidden_size)) {}
  explicit RNNImpl(const RNNOptions& rnn_options);

  RNNOptions options;
};
WEFT_MODULE(RNN);

/// One step. The input and the states are [batch, size] or [size].
class LSTMCellImpl : public detail::Cloning<LSTMCellImpl, detail::RecurrentCell> {
 public:
  LSTMCellImpl(int64_t input_size, int64_t hidden_size) : LSTMCellImpl(LSTMCellOptions(input_size, hidden_size)) {}
  explicit LSTMCellImpl(const LSTMCellOptions& cell_options)
      : Cloning(detail::Cell::lstm, cell_options), options(cell_options) {}

  std::tuple<Tensor, Tensor> forward(const Tensor& input, const optional<std::tuple<Tensor, Tensor>>& state = {}) const;

  LSTMCellOptions options;
};
WEFT_MODULE(LSTMCell);

class GRUCellImpl : public detail::Cloning<GRUCellImpl, detail::RecurrentCell> {
 public:
  GRUCellImpl(int64_t input_size, int64_t hidden_size) : GRUCellImpl(GRUCellOptions(input_size, hidden_size)) {}
  explicit GRUCellImpl(const GRUCellOptions& cell_options)
      : Cloning(detail::Cell::gru, cell_options), options(cell_options) {}

  Tensor forward(const Tensor& input, const Tensor& state = {}) const;

  GRUCellOptions options;
};
WEFT_MODULE(GRUCell);

class RNNCellImpl : public detail::Cloning<RNNCellImpl, detail::RecurrentCell> {
 public:
  RNNCellImpl(int64_t input_size, int64_t hidden_size) : RNNCellImpl(RNNCellOptions(input_size, hidden_size)) {}
  explicit RNNCellImpl(const RNNCellOptions& cell_options);

  Tensor forward(const Tensor& input, const Tensor& state = {}) const;

  RNNCellOptions options;

 private:
  std::string settings() const override { return describe(options); }
};
WEFT_MODULE(RNNCell);

}  // namespace weft::nn
