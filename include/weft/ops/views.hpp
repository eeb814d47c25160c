// Views and copies, as functions.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

inline Tensor clone(const Tensor& input) { return input.clone(); }
inline Tensor detach(const Tensor& input) { return input.detach(); }
inline Tensor reshape(const Tensor& input, IntArrayRef shape) { return input.reshape(shape); }
inline Tensor flatten(const Tensor& input, int64_t start_dim = 0, int64_t end_dim = -1) {
  return input.flatten(start_dim, end_dim);
}
inline Tensor unflatten(const Tensor& input, int64_t dim, IntArrayRef sizes) { return input.unflatten(dim, sizes); }
inline Tensor squeeze(const Tensor& input) { return input.squeeze(); }
inline Tensor squeeze(const Tensor& input, IntArrayRef dims) { return input.squeeze(dims); }
inline Tensor unsqueeze(const Tensor& input, int64_t dim) { return input.unsqueeze(dim); }
inline Tensor permute(const Tensor& input, IntArrayRef dims) { return input.permute(dims); }
inline Tensor transpose(const Tensor& input, int64_t dim0, int64_t dim1) { return input.transpose(dim0, dim1); }
inline Tensor t(const Tensor& input) { return input.t(); }
inline Tensor movedim(const Tensor& input, int64_t source, int64_t destination) {
  return input.movedim(source, destination);
}
inline Tensor diagonal(const Tensor& input, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) {
  return input.diagonal(offset, dim1, dim2);
}
inline Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length) {
  return input.narrow(dim, start, length);
}
inline Tensor narrow(const Tensor& input, int64_t dim, const Tensor& start, int64_t length) {
  return input.narrow(dim, start, length);
}
inline Tensor slice(const Tensor& input, int64_t dim = 0, optional<int64_t> start = nullopt,
                    optional<int64_t> end = nullopt, int64_t step = 1) {
  return input.slice(dim, start, end, step);
}
inline Tensor select(const Tensor& input, int64_t dim, int64_t index) { return input.select(dim, index); }

inline Tensor reshape_symint(const Tensor& input, SymIntArrayRef shape) { return input.reshape_symint(shape); }
inline Tensor narrow_symint(const Tensor& input, int64_t dim, const SymInt& start, const SymInt& length) {
  return input.narrow_symint(dim, start, length);
}
inline Tensor slice_symint(const Tensor& input, int64_t dim = 0, const optional<SymInt>& start = nullopt,
                           const optional<SymInt>& end = nullopt, const SymInt& step = 1) {
  return input.slice_symint(dim, start, end, step);
}
inline Tensor select_symint(const Tensor& input, int64_t dim, const SymInt& index) {
  return input.select_symint(dim, index);
}

inline Tensor tile(const Tensor& input, IntArrayRef repeats) { return input.tile(repeats); }
inline Tensor flip(const Tensor& input, IntArrayRef dims) { return input.flip(dims); }
inline Tensor roll(const Tensor& input, IntArrayRef shifts, IntArrayRef dims = {}) { return input.roll(shifts, dims); }
inline Tensor tril(const Tensor& input, int64_t diagonal = 0) { return input.tril(diagonal); }
inline Tensor triu(const Tensor& input, int64_t diagonal = 0) { return input.triu(diagonal); }
inline Tensor diag(const Tensor& input, int64_t diagonal = 0) { return input.diag(diagonal); }

/// `pad` holds the widths before and after the last dim, then those of the dim before it, and so on. A negative width
/// cuts.
Tensor constant_pad_nd(const Tensor& input, IntArrayRef pad, const Scalar& value = 0);

}  // namespace weft
