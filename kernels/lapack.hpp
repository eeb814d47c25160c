// The LAPACK routines that weft calls. LAPACKE is loaded at the first call, so no other program depends on it, or
// starts the threads of its BLAS.
#pragma once

#include <cstdint>

namespace weft::kernels {

// Each takes `kRowMajor` first, and returns LAPACK's status. That is negative if a matrix has a NaN, except from
// `getrf`, `getrs`, `potrf` and `trtrs`, which pass NaN on.
template <class T>
struct Lapack {
  static constexpr int kRowMajor = 101;

  // Throws if the library is not installed.
  static const Lapack& get();

  int (*getrf)(int layout, int rows, int columns, T* a, int a_stride, int32_t* pivots);
  int (*getrs)(int layout, char transpose, int size, int count, const T* factors, int stride, const int32_t* pivots,
               T* b, int b_stride);
  int (*potrf)(int layout, char triangle, int size, T* a, int a_stride);
  int (*trtrs)(int layout, char triangle, char transpose, char diagonal, int size, int count, const T* a, int a_stride,
               T* b, int b_stride);
  int (*geqrf)(int layout, int rows, int columns, T* a, int a_stride, T* scales);
  int (*orgqr)(int layout, int rows, int columns, int reflections, T* a, int a_stride, const T* scales);
  int (*gesdd)(int layout, char job, int rows, int columns, T* a, int a_stride, T* values, T* u, int u_stride, T* vt,
               int vt_stride);
  int (*syevd)(int layout, char job, char triangle, int size, T* a, int a_stride, T* values);
};

}  // namespace weft::kernels
