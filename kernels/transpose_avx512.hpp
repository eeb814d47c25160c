// A transposition that stores a whole cache line at a time.
#pragma once

#include <cstdint>

#include "kernels/matmul_vector.hpp"

namespace weft::kernels {

// Copies a column-major matrix to a row-major one, and needs AVX-512. Returns false, having done nothing, unless the
// matrix holds a block of 8 by 16 and each of the target's rows begins a cache line.
bool transpose_by_lines(MatrixView<float> source, MatrixView<float> target, int64_t rows, int64_t columns);

}  // namespace weft::kernels
