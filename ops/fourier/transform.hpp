// The Fourier transform along one dim, as a library kernel with a gradient.
#pragma once

#include "kernels/fft.hpp"
#include "ops/composite.hpp"

namespace weft::fourier {

using kernels::FftKind;

// Unscaled. `input` has the dtype and the extent that `kind` takes for a signal of this length.
Tensor transform(const char* op, FftKind kind, const Tensor& input, int64_t dim, int64_t length);

// `input` times real factors, which broadcast to it. It takes half the work of a complex product.
Tensor scaled(const Tensor& input, const Operand& factors);

}  // namespace weft::fourier
