// The recurrent layers as functions of their weights.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// `parameters` are in the order of the module's. Each returns the outputs and the last states. The second form takes
/// the parts of a packed sequence.
detail::ThreeTensors lstm(const Tensor& input, TensorList state, TensorList parameters, bool has_biases,
                          int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first);
detail::ThreeTensors lstm(const Tensor& data, const Tensor& batch_sizes, TensorList state, TensorList parameters,
                          bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional);
detail::TwoTensors gru(const Tensor& input, const Tensor& state, TensorList parameters, bool has_biases,
                       int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first);
detail::TwoTensors gru(const Tensor& data, const Tensor& batch_sizes, const Tensor& state, TensorList parameters,
                       bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional);
detail::TwoTensors rnn_tanh(const Tensor& input, const Tensor& state, TensorList parameters, bool has_biases,
                            int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first);
detail::TwoTensors rnn_tanh(const Tensor& data, const Tensor& batch_sizes, const Tensor& state, TensorList parameters,
                            bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional);
detail::TwoTensors rnn_relu(const Tensor& input, const Tensor& state, TensorList parameters, bool has_biases,
                            int64_t num_layers, double dropout, bool train, bool bidirectional, bool batch_first);
detail::TwoTensors rnn_relu(const Tensor& data, const Tensor& batch_sizes, const Tensor& state, TensorList parameters,
                            bool has_biases, int64_t num_layers, double dropout, bool train, bool bidirectional);

detail::TwoTensors lstm_cell(const Tensor& input, TensorList state, const Tensor& weight_ih, const Tensor& weight_hh,
                             const optional<Tensor>& bias_ih = {}, const optional<Tensor>& bias_hh = {});
Tensor gru_cell(const Tensor& input, const Tensor& state, const Tensor& weight_ih, const Tensor& weight_hh,
                const optional<Tensor>& bias_ih = {}, const optional<Tensor>& bias_hh = {});
Tensor rnn_tanh_cell(const Tensor& input, const Tensor& state, const Tensor& weight_ih, const Tensor& weight_hh,
                     const optional<Tensor>& bias_ih = {}, const optional<Tensor>& bias_hh = {});
Tensor rnn_relu_cell(const Tensor& input, const Tensor& state, const Tensor& weight_ih, const Tensor& weight_hh,
                     const optional<Tensor>& bias_ih = {}, const optional<Tensor>& bias_hh = {});

}  // namespace weft
