#include "jit/schedule/access.hpp"

#include <boost/container_hash/hash.hpp>
#include <cstdlib>

namespace weft::jit {
namespace {

using trace::rank;

// A row-major position, written in the mixed radix of a shape. A sum of positions maps to the sum of their places
// in the layout as long as no digit carries, so this keeps the largest that each digit can get.
class Digits {
 public:
  Digits(IntArrayRef shape, const Access& layout) {
    // Dims that lie one after the other in the layout make one digit: a carry between them is harmless.
    for (int dim = rank(shape) - 1; dim >= 0; --dim) {
      if (shape[dim] == 1) continue;
      if (!digits_.empty() && layout.strides[dim] == digits_.back().stride * digits_.back().radix) {
        digits_.back().radix *= shape[dim];
      } else {
        digits_.push_back({.radix = shape[dim], .stride = layout.strides[dim]});
      }
    }
  }

  // Notes that `position` may be added up to `times` times, and returns its place in the layout.
  int64_t add(int64_t position, int64_t times) {
    int64_t place = 0;
    for (Digit& digit : digits_) {
      const int64_t value = position % digit.radix;
      position /= digit.radix;
      digit.largest += value * times;
      place += value * digit.stride;
    }
    return place;
  }

  bool carries() const {
    return std::ranges::any_of(digits_, [](const Digit& digit) { return digit.largest >= digit.radix; });
  }

 private:
  struct Digit {
    int64_t radix;
    int64_t stride;
    int64_t largest = 0;
  };

  SmallVector<Digit, 4> digits_;  // The least significant comes first.
};

}  // namespace

size_t hash_value(const View& view) {
  size_t hash = boost::hash_range(view.extents.begin(), view.extents.end());
  boost::hash_range(hash, view.access.strides.begin(), view.access.strides.end());
  boost::hash_combine(hash, view.access.offset);
  for (const Shift& shift : view.access.shifts) boost::hash_combine(hash, shift.scalar);
  return hash;
}

Access dense_access(IntArrayRef shape) { return broadcast_access(shape, shape); }

bool is_dense(IntArrayRef shape, const Access& access) {
  const Shape dense = trace::contiguous_strides(shape);
  for (int dim = 0; dim < rank(shape); ++dim) {
    if (shape[dim] > 1 && access.strides[dim] != dense[dim]) return false;
  }
  return true;
}

Access broadcast_access(IntArrayRef shape, IntArrayRef target) {
  Access access;
  access.strides.resize(target.size(), 0);
  const int lead = rank(target) - rank(shape);
  int64_t stride = 1;
  for (int dim = rank(shape) - 1; dim >= 0; --dim) {
    if (shape[dim] > 1) access.strides[lead + dim] = stride;
    stride *= shape[dim];
  }
  return access;
}

View squeezed(const View& view) {
  View result{.extents = {}, .access = {.strides = {}, .offset = view.access.offset, .shifts = view.access.shifts}};
  for (int dim = 0; dim < rank(view.extents); ++dim) {
    if (view.extents[dim] == 1) continue;
    result.extents.push_back(view.extents[dim]);
    result.access.strides.push_back(view.access.strides[dim]);
  }
  return result;
}

std::optional<Access> compose(const View& view, IntArrayRef shape, const Access& layout) {
  Digits digits(shape, layout);
  Access result{.strides = {}, .offset = layout.offset, .shifts = layout.shifts};
  int64_t lowest = view.access.offset;

  // A backward walk is the forward walk from its far end.
  const auto place_walk = [&](int64_t stride, int64_t count) -> int64_t {
    if (count == 1) return 0;
    const int64_t place = digits.add(std::abs(stride), count - 1);
    if (stride >= 0) return place;
    lowest += stride * (count - 1);
    result.offset += place * (count - 1);
    return -place;
  };
  for (int dim = 0; dim < rank(view.extents); ++dim) {
    result.strides.push_back(place_walk(view.access.strides[dim], view.extents[dim]));
  }
  for (Shift shift : view.access.shifts) {
    shift.stride = place_walk(shift.stride, shift.count);
    if (shift.stride != 0) result.shifts.push_back(shift);
  }
  result.offset += digits.add(lowest, 1);
  if (digits.carries()) return std::nullopt;
  return result;
}

}  // namespace weft::jit
