// A matmul of few rows, as dot products. Packing the other operand would cost more than multiplying by it, so it is
// read where it lies, once, and widened in registers if it is narrow. This is a decoder's inner loop.
#pragma once

#include <cstdint>

#include "kernels/matmul_vector.hpp"

namespace weft::kernels {

// c[m, n] = a[m, k] * b[k, n], or += if `adds_to_c`. a is row-major, b is column-major, and k fills a vector at least.
template <class T, class Stored>
struct Dots {
  int64_t m, n, k;
  MatrixView<T> a;
  MatrixView<Stored> b;
  MatrixView<T> c;
  bool adds_to_c;
};

// Whether this is faster than packing b. Each result is a sum across a vector, which a short k does not repay.
bool suits_dots(int64_t m, int64_t k, int64_t lanes);

// T is float or double. Stored is T, or for float also BFloat16, Float16 or int8_t.
template <class T, class Stored>
void multiply_by_dots(Isa isa, const Dots<T, Stored>& dots);

}  // namespace weft::kernels
