// Work on all of a model's parameters at once. Clipping passes over those with no gradient.
#pragma once

#include "weft/tensor.hpp"

namespace weft::nn::utils {

/// Scales the gradients down, if need be, so that their norm, as one vector, is at most `max_norm`. It returns the norm
/// that they had, so it computes them.
double clip_grad_norm_(TensorList parameters, double max_norm, double norm_type = 2, bool error_if_nonfinite = false);

/// Clamps each element of each gradient to ±`clip_value`.
void clip_grad_value_(TensorList parameters, double clip_value);

Tensor parameters_to_vector(TensorList parameters);
void vector_to_parameters(const Tensor& vector, TensorList parameters);

}  // namespace weft::nn::utils
