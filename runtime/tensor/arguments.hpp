// Checks and conversions that many ops share. `op` is the name that an error begins with.
#pragma once

#include <cstdint>

#include "runtime/evaluation/sizes.hpp"
#include "runtime/tensor/agreement.hpp"
#include "runtime/tensor/devices.hpp"
#include "runtime/tensor/memory_format.hpp"
#include "runtime/tensor/sym_int.hpp"

namespace weft::runtime {

using trace::DimSet;
using trace::ScalarOp;

// Maps a dim in [-rank, rank) to [0, rank). As in PyTorch, rank 0 accepts 0 and -1.
int wrap_dim(const char* op, int64_t dim, int64_t rank);

// The same, for ops that need the dim to exist.
int existing_dim(const char* op, int64_t dim, const Tensor& tensor);

// Each may be listed once. For rank 0, the set is empty.
DimSet listed_dims(const char* op, IntArrayRef dims, int64_t rank);

// A user's size or position, of either sign. Throws if no tensor could be so large.
Size requested_size(const char* op, int64_t number);
Size requested_size(const char* op, const SymInt& size);

// The same for a shape. A symbolic size that may be negative is evaluated.
Shape requested_shape(const char* op, IntArrayRef shape);
Shape requested_shape(const char* op, SymIntArrayRef shape);

void check_floating(const char* op, ScalarType dtype);

// What arithmetic on a dtype is done in: int32, int64, float32 or float64.
constexpr ScalarType compute_dtype(ScalarType dtype) { return weft::detail::traits_of(dtype).compute_dtype; }

// `number` as an element of `dtype`.
uint64_t bits_of(const Scalar& number, ScalarType dtype);

// An int64 that is part of the plan.
inline Variable integer(int64_t number) { return Variable(trace::constant(kInt64, static_cast<uint64_t>(number))); }

// A number that is an argument of the plan, so that changing it compiles nothing.
Variable argument(const Scalar& number, ScalarType dtype);
Variable size_argument(const Size& size, ScalarType dtype);
// For `min` or `max`: what loses to every element of `dtype`, or at best ties with it.
Variable identity_of(ScalarOp extreme, ScalarType dtype);

// For an Operand that holds a Scalar or a SymInt.
Variable number_argument(const Operand& number, ScalarType dtype);

// The narrower of int32 and int64 that is sure to hold `count`.
ScalarType counting_dtype(const Size& count);

// Throws if `number` lies beyond what `dtype` holds.
void check_fits(const char* op, const Scalar& number, ScalarType dtype);

// A number, or a tensor of rank 0, as an element of `target`.
Variable fill_value(const char* op, const Operand& value, const Tensor& target);

// The element of an integer tensor of rank 0, which is computed now.
int64_t integer_of(const char* op, const Tensor& tensor);

// `source` without the extra leading 1s that PyTorch allows in an assignment. Throws unless it may broadcast.
ShapeRef shape_to_assign(const char* op, ShapeRef source, ShapeRef target);

// `vector` laid along `dim` of a tensor of this rank, ready to broadcast.
Variable along_dim(const Variable& vector, int dim, int rank);

// The order in memory, outermost first, that PyTorch gives a result of `shape` made pointwise from `operands`.
// It is empty for row-major.
Ints memory_order(ShapeRef shape, ArrayRef<const Layout*> operands);

// The memory order of a gradient: that of its tensor's layout, unless the layout has gaps or overlaps.
inline Ints dense_order(const Layout& layout) {
  Ints order = memory_order(layout.sizes, {&layout});
  return order.empty() || is_contiguous(in_order(layout, order)) ? order : Ints();
}

// The memory order of a copy of `model`.
inline Ints memory_order(const Tensor& model) { return memory_order(shape_of(model), {&model.impl()->layout()}); }

}  // namespace weft::runtime
