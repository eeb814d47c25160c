// `cache = cat({cache, entry}, dim)` in amortised constant time, as std::vector's push_back is. The result is a slice
// of a longer array, and the next such cat writes into the spare part of that. The program still sees a contiguous
// tensor, since the slice is copied out if its memory is asked for.
#pragma once

#include <span>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// The cat of `pieces` along `dim`, in row-major order. `first` is the tensor of the first piece.
Tensor joined_or_appended(const Tensor& first, std::span<const Variable> pieces, int dim);

}  // namespace weft::runtime
