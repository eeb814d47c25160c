#include "jit/schedule/access.hpp"

#include <array>

#include "jit/quick_hash.hpp"

namespace weft::jit {
namespace {

// Proofs that may assume that the view is not empty, so that every extent of it and of its source is at least 1.
class ViewFacts {
 public:
  ViewFacts(const SizeFacts& facts, ShapeRef view_extents, ShapeRef shape)
      : facts_(facts), extents_{view_extents, shape} {}

  bool is_never_negative(const Size& size) const {
    if (size.is_constant()) return size.constant() >= 0;
    return any_extent([&](const Size& extent) {
             const std::optional<Size> rest = exact_quotient(size, extent);
             return rest && is_never_negative(*rest);
           }) ||
           facts_.is_at_most(0, size) ||
           any_extent([&](const Size& extent) { return facts_.is_at_most(extent - 1, size); });
  }

 private:
  template <class Test>
  bool any_extent(const Test& test) const {
    return std::ranges::any_of(extents_, [&](ShapeRef extents) {
      return std::ranges::any_of(extents, [&](const Size& extent) { return !extent.is_constant() && test(extent); });
    });
  }

  const SizeFacts& facts_;
  std::array<ShapeRef, 2> extents_;
};

// Writes row-major positions as digits in the mixed radix of a shape. A sum of positions maps to the sum of their
// memory offsets as long as no digit carries, so this tracks the largest value of each digit. The top digit cannot
// carry, since a view stays within its source.
class Digits {
 public:
  Digits(ShapeRef shape, const Access& layout, const ViewFacts& facts) : facts_(facts) {
    // Dims that lie one after the other in the layout make one digit: a carry between them is harmless.
    for (int dim = rank(shape) - 1; dim >= 0; --dim) {
      if (shape[dim] == 1) continue;
      if (!digits_.empty() && layout.strides[dim] == digits_.back().stride * digits_.back().radix) {
        digits_.back().radix *= shape[dim];
      } else {
        digits_.push_back({.radix = shape[dim], .stride = layout.strides[dim]});
      }
    }
    if (digits_.empty()) return;
    top_stride_ = digits_.back().stride;
    digits_.pop_back();
  }

  // Notes that `position` may be added up to `times` times, and returns its offset in the layout.
  Size add(Size position, const Size& times) {
    Size offset = 0;
    for (Digit& digit : digits_) {
      auto [rest, value] = divide(position, digit.radix);
      if (!facts_.is_never_negative(value)) {
        rest -= 1;
        value += digit.radix;
        borrows_ = borrows_ || !facts_.is_never_negative(value);
      }
      position = std::move(rest);
      digit.largest += value * times;
      offset += value * digit.stride;
    }
    return offset + (position * top_stride_);
  }

  // With one digit nothing carries, and an offset is its position times this stride. Otherwise null.
  const Size* only_stride() const { return digits_.empty() ? &top_stride_ : nullptr; }

  bool may_carry() const {
    return borrows_ || std::ranges::any_of(digits_, [&](const Digit& digit) {
             return digit.largest != 0 && !facts_.is_never_negative(digit.radix - 1 - digit.largest);
           });
  }

 private:
  struct Digit {
    Size radix;
    Size stride;
    Size largest = 0;
  };

  const ViewFacts& facts_;
  SmallVector<Digit, 4> digits_;  // All but the top one. The least significant comes first.
  Size top_stride_ = 0;
  bool borrows_ = false;
};

}  // namespace

size_t hash_value(const View& view) {
  QuickHash hash;
  for (const Size& extent : view.extents) hash.add_size(extent);
  for (const Size& stride : view.access.strides) hash.add_size(stride);
  hash.add_size(view.access.offset);
  for (const Shift& shift : view.access.shifts) hash.add(shift.scalar);
  return hash.value();
}

Access dense_access(ShapeRef shape) { return broadcast_access(shape, shape); }

bool is_dense(ShapeRef shape, const Access& access) {
  Size stride = 1;
  for (int dim = rank(shape) - 1; dim >= 0; --dim) {
    if (!may_exceed_one(shape[dim])) continue;
    if (access.strides[dim] != stride) return false;
    stride *= shape[dim];
  }
  return true;
}

Access broadcast_access(ShapeRef shape, ShapeRef target) {
  Access access;
  access.strides.resize(target.size(), 0);
  const int lead = rank(target) - rank(shape);
  Size stride = 1;
  for (int dim = rank(shape) - 1; dim >= 0; --dim) {
    if (may_exceed_one(shape[dim])) access.strides[lead + dim] = stride;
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

std::optional<Access> compose(const View& view, ShapeRef shape, const Access& layout, const SizeFacts& facts) {
  const ViewFacts view_facts(facts, view.extents, shape);
  Digits digits(shape, layout, view_facts);
  Access result{.strides = {}, .offset = layout.offset, .shifts = layout.shifts};
  Size lowest = view.access.offset;

  // A negative stride is treated as a positive one that starts from the far end.
  const auto map_stride = [&](const Size& stride, const Size& count) -> Size {
    if (count == 1) return 0;
    if (const Size* const only = digits.only_stride()) return stride * *only;
    if (view_facts.is_never_negative(stride)) return digits.add(stride, count - 1);
    const Size offset = digits.add(-stride, count - 1);
    lowest += stride * (count - 1);
    result.offset += offset * (count - 1);
    return -offset;
  };
  for (int dim = 0; dim < rank(view.extents); ++dim) {
    result.strides.push_back(map_stride(view.access.strides[dim], view.extents[dim]));
  }
  for (Shift shift : view.access.shifts) {
    shift.stride = map_stride(shift.stride, shift.count);
    if (shift.stride != 0) result.shifts.push_back(shift);
  }
  result.offset += digits.add(lowest, 1);
  if (digits.may_carry()) return std::nullopt;
  return result;
}

}  // namespace weft::jit
