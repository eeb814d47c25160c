#include "runtime/tensor/arguments.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "jit/ir/reduction.hpp"
#include "kernels/element.hpp"
#include "runtime/settings/cause.hpp"

namespace weft::runtime {
namespace {

// Positive if `inner` should lie outside `outer`, negative if not, and 0 if no operand moves along both.
// A size that is not known counts as the most that it may be.
int compare_dims(ShapeRef shape, ArrayRef<const Layout*> operands, int64_t inner, int64_t outer) {
  for (const Layout* layout : operands) {
    const auto stride_of = [&](int64_t dim) {
      const int64_t own = dim - trace::rank(shape) + trace::rank(layout->sizes);
      return own < 0 || (layout->sizes[own] == 1 && shape[dim] != 1) ? 0 : upper_bound(layout->strides[own]);
    };
    if (stride_of(inner) == 0 || stride_of(outer) == 0) continue;
    if (stride_of(inner) != stride_of(outer)) return stride_of(inner) > stride_of(outer) ? 1 : -1;
    if (upper_bound(shape[inner]) > upper_bound(shape[outer])) return 1;
  }
  return 0;
}

}  // namespace

int wrap_dim(const char* op, int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  WEFT_CHECK(dim >= -count && dim < count, op, ": dim ", dim, " is out of range [", -count, ", ", count - 1, "]");
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

int existing_dim(const char* op, int64_t dim, const Tensor& tensor) {
  WEFT_CHECK(dim >= -tensor.dim() && dim < tensor.dim(), op, ": dim ", dim, " is out of range for shape ",
             tensor.sizes());
  return wrap_dim(op, dim, tensor.dim());
}

DimSet listed_dims(const char* op, IntArrayRef dims, int64_t rank) {
  DimSet set = 0;
  for (const int64_t listed : dims) {
    const int dim = wrap_dim(op, listed, rank);
    WEFT_CHECK(!trace::contains(set, dim), op, ": dim ", dim, " appears twice in ", dims);
    set |= trace::only_dim(dim);
  }
  return rank == 0 ? 0 : set;
}

Size requested_size(const char* op, int64_t number) {
  WEFT_CHECK(number >= -trace::kMaxElements, op, ": ", number, " is negative, and beyond any tensor's size");
  WEFT_CHECK(number <= trace::kMaxElements, op, ": ", number, " is too many elements for any tensor");
  return number;
}

Size requested_size(const char* op, const SymInt& size) {
  return size.formula() != nullptr ? *size.formula() : requested_size(op, size.expect_int());
}

Shape requested_shape(const char* op, IntArrayRef shape) {
  Shape sizes;
  for (const int64_t size : shape) sizes.push_back(requested_size(op, size));
  return sizes;
}

Shape requested_shape(const char* op, SymIntArrayRef shape) {
  Shape sizes;
  for (const SymInt& each : shape) {
    const Size size = requested_size(op, each);
    sizes.push_back(is_at_most(0, size) ? size : resolve(size));
  }
  return sizes;
}

void check_floating(const char* op, ScalarType dtype) {
  WEFT_CHECK(isFloatingType(dtype), op, ": needs a floating dtype, but got ", dtype_name(dtype));
}

uint64_t bits_of(const Scalar& number, ScalarType dtype) {
  if (number.is_beyond_int64()) return kernels::element_bits(dtype, number.to<uint64_t>());
  return number.isFloatingPoint() ? kernels::element_bits(dtype, number.toDouble())
                                  : kernels::element_bits(dtype, number.toLong());
}

Variable argument(const Scalar& number, ScalarType dtype) {
  return Variable(trace::scalar(dtype, bits_of(number, dtype)));
}

Variable size_argument(const Size& size, ScalarType dtype) {
  return size.is_constant() ? argument(size.constant(), dtype) : cast(Variable(trace::size_value(size)), dtype);
}

Variable number_argument(const Operand& number, ScalarType dtype) {
  const Size* const formula = number.size() != nullptr ? number.size()->formula() : nullptr;
  return formula != nullptr ? size_argument(*formula, dtype) : argument(number.scalar(), dtype);
}

ScalarType counting_dtype(const Size& count) { return is_at_most(count, INT32_MAX) ? kInt32 : kInt64; }

void check_fits(const char* op, const Scalar& number, ScalarType dtype) {
  const double value = number.toDouble();
  const bool fits = kernels::visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, bool>) {
      return true;
    } else if constexpr (std::is_integral_v<T>) {
      // As in PyTorch, a negative number may wrap into uint8.
      const auto highest = static_cast<double>(std::numeric_limits<T>::max());
      return value <= highest &&
             value >= (std::is_signed_v<T> ? static_cast<double>(std::numeric_limits<T>::min()) : -highest);
    } else {
      return !std::isfinite(value) || std::isfinite(kernels::convert<double>(kernels::convert<T>(value)));
    }
  });
  WEFT_CHECK(fits, op, ": ", number, " does not fit in ", dtype_name(dtype));
}

Variable identity_of(ScalarOp extreme, ScalarType dtype) {
  return Variable(trace::constant(dtype, jit::identity_bits(extreme, dtype)));
}

Variable fill_value(const char* op, const Operand& value, const Tensor& target) {
  const ScalarType dtype = target.dtype();
  if (const Tensor* const tensor = value.tensor()) {
    WEFT_CHECK(tensor->dim() == 0, op, ": the value must have rank 0, but its shape is ", tensor->sizes());
    WEFT_CHECK(!tensor->is_complex() || isComplexType(dtype), op, ": a complex value does not fit in ",
               dtype_name(dtype));
    return cast(as_operand(op, device_of(target), read(*tensor)), dtype);
  }
  check_fits(op, value.scalar(), dtype);
  return argument(value.scalar(), dtype);
}

int64_t integer_of(const char* op, const Tensor& tensor) {
  WEFT_CHECK(tensor.dim() == 0 && isIntegralType(tensor.dtype(), false), op, ": needs an integer of rank 0, but got ",
             dtype_name(tensor.dtype()), tensor.sizes());
  const Cause cause("a tensor that was given as a number");
  return tensor.item<int64_t>();
}

ShapeRef shape_to_assign(const char* op, ShapeRef source, ShapeRef target) {
  ShapeRef shape = source;
  while (shape.size() > target.size() && resolve(shape.front()) == 1) shape = shape.slice(1);
  WEFT_CHECK(may_broadcast_to(shape, target), op, ": shape ", IntArrayRef(resolve(source)), " does not broadcast to ",
             IntArrayRef(resolve(target)));
  return shape;
}

Variable along_dim(const Variable& vector, int dim, int rank) {
  return reshape(vector, trace::with_extent(Shape(rank, 1), dim, trace::numel(vector.shape())));
}

Ints memory_order(ShapeRef shape, ArrayRef<const Layout*> operands) {
  // Slices of row-major tensors are common, and need no sort.
  const auto has_falling_strides = [](const Layout* layout) {
    const auto is_out_of_order = [](const Size& outer, const Size& inner) {
      return !outer.is_constant() || !inner.is_constant() || outer.constant() <= inner.constant();
    };
    return std::ranges::adjacent_find(layout->strides, is_out_of_order) == layout->strides.end();
  };
  if (shape.size() < 2 || std::ranges::all_of(operands, has_falling_strides) ||
      std::ranges::all_of(operands, [](const Layout* layout) { return is_contiguous(*layout); })) {
    return {};
  }
  // TensorIterator's insertion sort, innermost first. It skips pairs of dims that no operand orders.
  Ints order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t next = 1; next < order.size(); ++next) {
    size_t moving = next;
    for (size_t other = next; other-- > 0;) {
      const int comparison = compare_dims(shape, operands, order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace weft::runtime
