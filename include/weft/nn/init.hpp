// Initialisers. Each fills a tensor in place, outside autograd, and returns it.
#pragma once

#include <variant>

#include "weft/nn/options.hpp"
#include "weft/tensor.hpp"

namespace weft::nn::init {

using FanModeType = std::variant<enumtype::kFanIn, enumtype::kFanOut>;
using NonlinearityType =
    std::variant<enumtype::kLinear, enumtype::kSigmoid, enumtype::kTanh, enumtype::kReLU, enumtype::kLeakyReLU>;

/// The factor on a weight's deviation that makes up for `nonlinearity`. `param` is a leaky ReLU's negative slope.
double calculate_gain(NonlinearityType nonlinearity, double param = 0.01);

Tensor constant_(Tensor tensor, Scalar value);
Tensor zeros_(Tensor tensor);
Tensor ones_(Tensor tensor);
Tensor uniform_(Tensor tensor, double low = 0, double high = 1);
Tensor normal_(Tensor tensor, double mean = 0, double std = 1);

/// Uniform, with deviation gain/sqrt(fan), for a weight shaped [out, in, ...]. `a` is a leaky ReLU's negative slope.
Tensor kaiming_uniform_(Tensor tensor, double a = 0, FanModeType mode = kFanIn,
                        NonlinearityType nonlinearity = kLeakyReLU);

}  // namespace weft::nn::init
