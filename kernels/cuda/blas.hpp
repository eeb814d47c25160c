// Triangular solves, through cuBLAS.
#pragma once

#include "kernels/cuda/stream.hpp"

namespace weft::kernels::cuda {

// Overwrites `b`, which has `count` columns, with the X of AX = B. Both matrices are dense and column-major.
template <class T>
void solve_triangular(Stream& stream, bool is_upper, bool has_unit_diagonal, int size, int count, const T* a, T* b);

}  // namespace weft::kernels::cuda
