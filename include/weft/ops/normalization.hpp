// Normalization. Each op standardises its input, and then scales it by `weight` and shifts it by `bias`, if they are
// given.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// Over the last dims, which have `normalized_shape`. Here and below, the flag for cuDNN is a tuning hint.
Tensor layer_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight = {},
                  const optional<Tensor>& bias = {}, double eps = 1e-5, bool cudnn_enable = true);

/// Divides by the root mean square of the last dims. By default, `eps` is that of float32, or of float64.
Tensor rms_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight = {},
                optional<double> eps = nullopt);

/// Over each group of channels of each sample of [N, C, ...].
Tensor group_norm(const Tensor& input, int64_t num_groups, const optional<Tensor>& weight = {},
                  const optional<Tensor>& bias = {}, double eps = 1e-5, bool cudnn_enabled = true);

/// Over each channel of [N, C, ...]. In training it uses the batch's statistics, and moves the running ones, if there
/// are any, towards them by `momentum`. Otherwise it uses the running ones.
Tensor batch_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                  const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool training,
                  double momentum, double eps, bool cudnn_enabled);

/// Over each channel of each sample of [N, C, ...]. With `use_input_stats`, it moves the running statistics, if there
/// are any, towards the mean of the samples'. Otherwise it uses the running ones.
Tensor instance_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                     const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool use_input_stats,
                     double momentum, double eps, bool cudnn_enabled);

}  // namespace weft
