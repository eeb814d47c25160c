// Sizes that depend on values: making them, and learning what they are.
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

// The value of `size`, computed now if it must be. From then on its symbols are pinned: they equal their values.
// Throws if it is poisoned.
inline int64_t resolve(const trace::Size& size) { return size.is_constant() ? size.constant() : detail::resolve(size); }
trace::Ints resolve(trace::ShapeRef shape);

// Computes the sizes in `shape`, which `value` has, and throws unless every check that they rest on passes.
void resolve_and_check(trace::ShapeRef shape, const trace::Value& value);

// Computes an int64 value, poisoned or not, and gives one of its elements. It waits for a GPU.
int64_t element_of(const trace::Value& value, int64_t element);

// The same for a size. It stays a symbol, so later plans still serve every size.
int64_t value_without_specializing(const trace::Size& size);

// `size` with numbers for the symbols that the host has computed already, which this pins. It evaluates nothing.
trace::Size with_known_symbols(const trace::Size& size);

}  // namespace weft::runtime
