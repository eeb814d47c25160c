// What pending work says about the integers that it will give.
#pragma once

#include <optional>

#include "trace/symbol.hpp"

namespace weft::trace {

// Limits on the elements of `value`, if it is a place that argmax or a sort found, seen through views and selections.
// Needs the evaluation lock.
std::optional<Interval> range_of_elements(const Value& value);

}  // namespace weft::trace
