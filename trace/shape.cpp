#include "trace/shape.hpp"

#include <algorithm>
#include <numeric>

namespace weft::trace {

void check_shape(std::string_view op, IntArrayRef shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 59;
  WEFT_CHECK(rank(shape) <= kMaxRank, op, ": ", shape.size(), " dims are more than the limit of ", kMaxRank);
  int64_t count = 1;
  for (const int64_t extent : shape) {
    WEFT_CHECK(extent >= 0, op, ": shape ", shape, " has a negative size");
    const bool overflows = __builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count);
    WEFT_CHECK(!overflows && count <= kMaxElements, op, ": shape ", shape, " has too many elements");
  }
}

Shape contiguous_strides(IntArrayRef shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (int dim = rank(shape) - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  return strides;
}

bool broadcast_with(Shape& shape, IntArrayRef other) {
  if (other.size() > shape.size()) shape.insert(shape.begin(), other.size() - shape.size(), 1);
  const size_t lead = shape.size() - other.size();
  for (size_t dim = 0; dim < other.size(); ++dim) {
    int64_t& extent = shape[lead + dim];
    if (extent == 1) {
      extent = other[dim];
    } else if (other[dim] != 1 && other[dim] != extent) {
      return false;
    }
  }
  return true;
}

bool broadcasts_to(IntArrayRef shape, IntArrayRef target) {
  Shape joint = to_shape(target);
  return broadcast_with(joint, shape) && target == joint;
}

Shape with_extent(IntArrayRef shape, int dim, int64_t extent) {
  Shape changed = to_shape(shape);
  changed[dim] = extent;
  return changed;
}

Shape reduced_shape(IntArrayRef shape, DimSet dims, bool keep) {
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

Shape permuted(IntArrayRef list, IntArrayRef order) {
  Shape result;
  for (const int64_t source : order) result.push_back(list[source]);
  return result;
}

Shape inverse_order(IntArrayRef order) {
  Shape inverse(order.size());
  for (int dim = 0; dim < rank(order); ++dim) inverse[order[dim]] = dim;
  return inverse;
}

Shape order_swapping(int rank, int dim0, int dim1) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[dim0], order[dim1]);
  return order;
}

int64_t pack_order(IntArrayRef order) {
  uint64_t packed = 0;
  for (size_t dim = 0; dim < order.size(); ++dim) packed |= static_cast<uint64_t>(order[dim]) << (4 * dim);
  return static_cast<int64_t>(packed);
}

Shape unpack_order(int64_t packed, int rank) {
  Shape order(rank);
  for (int dim = 0; dim < rank; ++dim) order[dim] = (packed >> (4 * dim)) & 0xf;
  return order;
}

}  // namespace weft::trace
