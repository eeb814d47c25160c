// Complex numbers. They can be moved, selected, added, subtracted, multiplied, divided, summed, compared for equality
// and cast; other arithmetic on them throws.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// From two float32 or two float64 tensors, which broadcast.
Tensor complex(const Tensor& real, const Tensor& imag);

/// A view of the real parts. A tensor that is not complex is its own.
Tensor real(const Tensor& input);

/// A view of the imaginary parts.
Tensor imag(const Tensor& input);

/// A view with a new last dim, which holds each number's real and imaginary part.
Tensor view_as_real(const Tensor& input);

}  // namespace weft
