#include "trace/shape.hpp"

#include <algorithm>
#include <numeric>

namespace weft::trace {

namespace {

int64_t known_extent(int64_t extent) { return extent; }
int64_t known_extent(const Size& extent) { return extent.is_constant() ? extent.constant() : 1; }

template <class Extent>
void check_extents(std::string_view op, ArrayRef<Extent> shape) {
  WEFT_CHECK(rank(shape) <= kMaxRank, op, ": ", shape.size(), " dims are more than the limit of ", kMaxRank);
  int64_t count = 1;
  for (const Extent& each : shape) {
    const int64_t extent = known_extent(each);
    WEFT_CHECK(extent >= 0, op, ": shape ", shape, " has a negative size");
    const bool overflows = __builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count);
    WEFT_CHECK(!overflows && count <= kMaxElements, op, ": shape ", shape, " has too many elements");
  }
}

template <class T>
SmallVector<T, 4> in_order(ArrayRef<T> list, IntArrayRef order) {
  SmallVector<T, 4> result;
  for (const int64_t source : order) result.push_back(list[source]);
  return result;
}

}  // namespace

Ints values_at(ShapeRef shape, std::span<const int64_t> symbols) {
  Ints values;
  for (const Size& size : shape) values.push_back(value_at(size, symbols));
  return values;
}

void check_shape(std::string_view op, IntArrayRef shape) { check_extents(op, shape); }

void check_shape(std::string_view op, ShapeRef shape) { check_extents(op, shape); }

Shape contiguous_strides(ShapeRef shape) {
  Shape strides(shape.size());
  Size stride = 1;
  for (int dim = rank(shape) - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    if (shape[dim] != 0) stride *= shape[dim];
  }
  return strides;
}

bool broadcast_with(Shape& shape, ShapeRef other) {
  if (other.size() > shape.size()) shape.insert(shape.begin(), other.size() - shape.size(), 1);
  const size_t lead = shape.size() - other.size();
  for (size_t dim = 0; dim < other.size(); ++dim) {
    Size& extent = shape[lead + dim];
    if (extent == 1) {
      extent = other[dim];
    } else if (other[dim] != 1 && other[dim] != extent) {
      return false;
    }
  }
  return true;
}

bool broadcasts_to(ShapeRef shape, ShapeRef target) {
  Shape joint = to_shape(target);
  return broadcast_with(joint, shape) && target == joint;
}

Shape with_extent(ShapeRef shape, int dim, Size extent) {
  Shape changed = to_shape(shape);
  changed[dim] = std::move(extent);
  return changed;
}

Shape reduced_shape(ShapeRef shape, DimSet dims, bool keep) {
  Shape reduced;
  for (int dim = 0; dim < rank(shape); ++dim) {
    if (!contains(dims, dim)) {
      reduced.push_back(shape[dim]);
    } else if (keep) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

Shape permuted(ShapeRef list, IntArrayRef order) { return in_order(list, order); }

Ints permuted(IntArrayRef list, IntArrayRef order) { return in_order(list, order); }

Ints inverse_order(IntArrayRef order) {
  Ints inverse(order.size());
  for (int dim = 0; dim < rank(order); ++dim) inverse[order[dim]] = dim;
  return inverse;
}

Ints order_swapping(int rank, int dim0, int dim1) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[dim0], order[dim1]);
  return order;
}

int64_t pack_order(IntArrayRef order) {
  uint64_t packed = 0;
  for (size_t dim = 0; dim < order.size(); ++dim) packed |= static_cast<uint64_t>(order[dim]) << (4 * dim);
  return static_cast<int64_t>(packed);
}

Ints unpack_order(int64_t packed, int rank) {
  Ints order(rank);
  for (int dim = 0; dim < rank; ++dim) order[dim] = (packed >> (4 * dim)) & 0xf;
  return order;
}

}  // namespace weft::trace
