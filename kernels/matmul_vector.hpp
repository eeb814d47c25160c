// Copies and transposes of matrices of float or double.
#pragma once

#include <cstdint>

#include "kernels/isa.hpp"

namespace weft::kernels {

// A typed Matrix.
template <class T>
struct MatrixView {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  T& at(int64_t row, int64_t column) const { return data[row * row_stride + column * column_stride]; }
  MatrixView from(int64_t row, int64_t column) const { return {&at(row, column), row_stride, column_stride}; }
  MatrixView transposed() const { return {data, column_stride, row_stride}; }
};

// Takes any strides, and is vectorised when each side is row-major or column-major.
template <class T>
void copy_matrix(Isa isa, MatrixView<T> source, MatrixView<T> target, int64_t rows, int64_t columns);

}  // namespace weft::kernels
