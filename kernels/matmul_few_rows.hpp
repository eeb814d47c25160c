// A matmul of few rows, which is a decoder's inner loop. Packing the other operand would cost more than multiplying by
// it, so it is read where it lies, once, and widened in registers if it is narrow.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/matmul_vector.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {

// c[m, n] = a[m, k] * b[k, n], or += if `adds_to_c`. a is row-major.
// T is float or double. Stored is T, or for float also BFloat16, Float16 or int8_t.
template <class T, class Stored>
struct FewRows {
  int64_t m, n, k;
  MatrixView<T> a;
  MatrixView<Stored> b;
  MatrixView<T> c;
  bool adds_to_c;
};

// For a column-major b: each result is a dot product. That ends in a sum across a vector, which a short k does not
// repay.
bool suits_dots(int64_t m, int64_t k, int64_t lanes);
template <class T, class Stored>
void multiply_by_dots(Isa isa, const FewRows<T, Stored>& dots);

// For a row-major b: each row of c is a sum of multiples of b's rows, as in BLAS's axpy.
bool suits_axpys(int64_t m, int64_t n, int64_t lanes);
template <class T, class Stored>
void multiply_by_axpys(Isa isa, const FewRows<T, Stored>& rows);

// The one that b's layout calls for must suit the sizes. `all.a` is unused: `part_of_a(step, depth)` gives those
// columns of a, which it may copy to make them row-major. There are at most tuning::kVectorLength of them.
template <class T, class Stored, class PartOfA>
void multiply_few_rows(Isa isa, const FewRows<T, Stored>& all, const PartOfA& part_of_a) {
  const int64_t depth = even_block(all.k, tuning::kVectorLength, 1);
  for (int64_t step = 0; step < all.k; step += depth) {
    FewRows<T, Stored> part = all;
    part.k = std::min(depth, all.k - step);
    part.a = part_of_a(step, part.k);
    part.b = all.b.from(step, 0);
    part.adds_to_c = all.adds_to_c || step > 0;
    all.b.row_stride == 1 ? multiply_by_dots(isa, part) : multiply_by_axpys(isa, part);
  }
}

}  // namespace weft::kernels
