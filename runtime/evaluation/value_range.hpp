// Value range analysis, so that an index or a probability can be checked without computing it.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/strided.hpp"
#include "trace/node.hpp"

namespace weft::runtime {

using trace::ValueRange;

// These functions skip elements that equal `ignored`, as a loss does with its ignore_index. If no element is left, the
// lowest exceeds the highest.

// The exact range of elements in the host's memory. If one is NaN, both ends are.
ValueRange scan_range(ScalarType dtype, IntArrayRef sizes, const kernels::Strided& elements,
                      std::optional<int64_t> ignored = {});

// Interval arithmetic over the pending work behind `value`, which starts from the ranges of the tensors in memory that
// it reads. It computes nothing. For floats of which nothing is known, both ends are NaN.
ValueRange proved_range(const trace::Value& value, std::optional<int64_t> ignored = {});

// The exact range of a ready value on the host. Its node remembers it.
ValueRange exact_range(const trace::Value& value, std::optional<int64_t> ignored = {});

}  // namespace weft::runtime
