// Infers symbolic shapes from a few evaluations of one graph at different sizes, for a dynamic-shape plan.
#pragma once

#include <optional>
#include <span>

#include "trace/size_pattern.hpp"

namespace weft::trace {

// A pattern that matches every sample and whose graph is well formed, if one is found. The samples have `key`'s form.
//
// Numbers that are equal in every sample share a symbol, and those that never vary stay constant. The rest are
// independent, unless a shape rule relates them or two slices are always adjacent. So a few samples suffice for any
// number of symbols. If a relation was a coincidence, a later key fails to match and the pattern is inferred again.
std::optional<SizePattern> generalise(const Key& key, std::span<const Sample> samples);

}  // namespace weft::trace
