// Creates and evaluates data-dependent sizes, which PyTorch calls unbacked SymInts.
#pragma once

#include <cstdint>

#include "trace/node.hpp"

namespace weft::runtime {

// The size that is element number `element` of the int64 `source`. That must lie in [0, bound] whatever the data, even
// if it is poisoned. Outside the fused mode it is computed now, and is a plain number.
trace::Size size_from(const trace::Value& source, int64_t element, const trace::Size& bound, int64_t hint);

namespace detail {
int64_t resolve(const trace::Size& size);
}  // namespace detail

// The value of `size`, evaluated if necessary. This specializes its symbols. Throws if it is poisoned.
inline int64_t resolve(const trace::Size& size) { return size.is_constant() ? size.constant() : detail::resolve(size); }
trace::Ints resolve(trace::ShapeRef shape);

// Resolves `shape`, which belongs to `value`, and throws if a deferred check behind `value` fails.
void resolve_and_check(trace::ShapeRef shape, const trace::Value& value);

// Computes an int64 value, poisoned or not, and gives one of its elements. It waits for a GPU.
int64_t element_of(const trace::Value& value, int64_t element);

// The same for a size. It stays a symbol, so later plans still serve every size.
int64_t value_without_specializing(const trace::Size& size);

// Specializes the symbols of `size` that the host has already computed, and substitutes them. It evaluates nothing.
trace::Size with_known_symbols(const trace::Size& size);

}  // namespace weft::runtime
