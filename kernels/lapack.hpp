// The LAPACK routines that weft calls, for the memory of one device.
#pragma once

#include <cstdint>

namespace weft::kernels {

// Every matrix is dense, column-major and not empty. `status` is LAPACK's, and lies in the device's memory too.
template <class T>
class Lapack {
 public:
  Lapack() = default;
  Lapack(const Lapack&) = delete;
  Lapack& operator=(const Lapack&) = delete;
  virtual ~Lapack() = default;

  virtual void copy(const T* source, int64_t count, T* target) = 0;

  virtual void getrf(int rows, int columns, T* a, int32_t* pivots, int32_t* status) = 0;
  virtual void getrs(bool transposes, int size, int count, const T* factors, const int32_t* pivots, T* b) = 0;
  // It reads and writes the lower triangle.
  virtual void potrf(int size, T* a, int32_t* status) = 0;
  virtual void trsm(bool is_upper, bool has_unit_diagonal, int size, int count, const T* a, T* b) = 0;
  virtual void geqrf(int rows, int columns, T* a, T* scales) = 0;
  virtual void orgqr(int rows, int columns, int reflections, T* a, const T* scales) = 0;

  // These two need finite elements. `job` is 'A' for all the singular vectors, 'S' for the first ones, or 'N' for none.
  // A GPU takes no matrix that has more columns than rows.
  virtual void gesvd(char job, int rows, int columns, T* a, T* values, T* u, T* vt, int32_t* status) = 0;
  // It reads the lower triangle, and leaves the vectors in `a`.
  virtual void syevd(bool has_vectors, int size, T* a, T* values, int32_t* status) = 0;
};

template <class T>
class HostLapack : public Lapack<T> {
 public:
  // Of a complex pair of eigenvectors, two neighbouring columns of `vectors` hold the real and the imaginary part.
  virtual void geev(int size, T* a, T* real_parts, T* imaginary_parts, T* vectors, int32_t* status) = 0;
};

// LAPACKE is loaded at the first call, so no other program depends on it, or starts the threads of its BLAS. Throws if
// it is not installed.
template <class T>
HostLapack<T>& host_lapack();

}  // namespace weft::kernels
