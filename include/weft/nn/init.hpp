// Initialisers. Each fills a tensor in place, outside autograd, and returns it.
#pragma once

#include <variant>

#include "weft/nn/options.hpp"
#include "weft/tensor.hpp"

namespace weft::nn::init {

using FanModeType = std::variant<enumtype::kFanIn, enumtype::kFanOut>;
using NonlinearityType =
    std::variant<enumtype::kLinear, enumtype::kConv1D, enumtype::kConv2D, enumtype::kConv3D, enumtype::kConvTranspose1D,
                 enumtype::kConvTranspose2D, enumtype::kConvTranspose3D, enumtype::kSigmoid, enumtype::kTanh,
                 enumtype::kReLU, enumtype::kLeakyReLU>;

/// The factor on a weight's deviation that makes up for `nonlinearity`. `param` is a leaky ReLU's negative slope.
double calculate_gain(NonlinearityType nonlinearity, double param = 0.01);

Tensor constant_(Tensor tensor, Scalar value);
Tensor zeros_(Tensor tensor);
Tensor ones_(Tensor tensor);
Tensor eye_(Tensor matrix);
Tensor uniform_(Tensor tensor, double low = 0, double high = 1);
Tensor normal_(Tensor tensor, double mean = 0, double std = 1);

// The rest are for a weight shaped [out, in, ...].

/// With deviation gain/sqrt(fan). `a` is a leaky ReLU's negative slope.
Tensor kaiming_uniform_(Tensor tensor, double a = 0, FanModeType mode = kFanIn,
                        NonlinearityType nonlinearity = kLeakyReLU);
Tensor kaiming_normal_(Tensor tensor, double a = 0, FanModeType mode = kFanIn,
                       NonlinearityType nonlinearity = kLeakyReLU);

/// With deviation gain/sqrt(the mean of the two fans).
Tensor xavier_uniform_(Tensor tensor, double gain = 1);
Tensor xavier_normal_(Tensor tensor, double gain = 1);

/// `gain` times a random matrix of `out` rows, whose rows or columns, whichever are fewer, are orthonormal.
Tensor orthogonal_(Tensor tensor, double gain = 1);

/// A convolution's weight that passes its first channels through unchanged.
Tensor dirac_(Tensor tensor);
/// Normal draws, with that share of each column set to zero.
Tensor sparse_(Tensor matrix, double sparsity, double std = 0.01);

// NOLINTNEXTLINE(readability-identifier-naming): libtorch's name.
std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& tensor);

}  // namespace weft::nn::init
