// Checks and conversions that many ops share. `op` is the name that an error begins with.
#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

using trace::DimSet;
using trace::ScalarOp;

// A dim in [-rank, rank), as a position. As in PyTorch, rank 0 accepts 0 and -1.
int wrap_dim(const char* op, int64_t dim, int64_t rank);

// The same, for ops that need the dim to exist.
int existing_dim(const char* op, int64_t dim, const Tensor& tensor);

// Each may be listed once. For rank 0, the set is empty.
DimSet listed_dims(const char* op, IntArrayRef dims, int64_t rank);

// Throws unless tensors can live on `device`.
void check_device(const char* op, Device device);

void check_floating(const char* op, ScalarType dtype);

// What arithmetic on a dtype is done in: int32, int64, float32 or float64.
ScalarType compute_dtype(ScalarType dtype);

// Whether an in-place op may store a result of one dtype in a tensor of another.
bool can_cast(ScalarType from, ScalarType to);

// `number` as an element of `dtype`.
uint64_t bits_of(const Scalar& number, ScalarType dtype);

// A number that is an argument of the plan, so that changing it compiles nothing.
Traced argument(const Scalar& number, ScalarType dtype);

// Throws if `number` lies beyond what `dtype` holds.
void check_fits(const char* op, const Scalar& number, ScalarType dtype);

// A number, or a tensor of rank 0, as an element of `dtype`.
Traced fill_value(const char* op, const Operand& value, ScalarType dtype);

// The element of an integer tensor of rank 0, which is computed now.
int64_t integer_of(const char* op, const Tensor& tensor);

// `source` without the leading 1s that PyTorch lets an assignment leave over. Throws unless it broadcasts to `target`.
IntArrayRef shape_to_assign(const char* op, IntArrayRef source, IntArrayRef target);

// `value`, with no history. Whatever depends on it faults if any element of `mask` holds. `message` is a literal.
Traced fault_where(const Traced& mask, const char* message, const Traced& value);

// An int64 index that is safe to use on a dim of size `bound`. Whatever depends on it faults if an element of
// `index` is out of range, other than those that the mask `exempt` marks.
Traced checked_index(const char* op, const Traced& index, int64_t bound, const Traced& exempt = {});

// `vector` laid along `dim` of a tensor of this rank, ready to broadcast.
Traced along_dim(const Traced& vector, int dim, int rank);

// The order in memory, outermost first, that PyTorch gives a result of `shape` made pointwise from `operands`.
// It is empty for row-major.
Shape memory_order(IntArrayRef shape, ArrayRef<const Layout*> operands);

}  // namespace weft::runtime
