// Finds the pattern in the sizes of a few evaluations.
#pragma once

#include <optional>
#include <span>

#include "trace/size_pattern.hpp"

namespace weft::trace {

// A pattern that matches every sample and whose graph is well formed, if one is found. The samples have `key`'s form.
//
// Numbers that are equal in every sample stay equal, and those that never vary stay constant. The rest are free, but
// for what the shape rules demand, and for pieces that always meet. So a few samples are enough for any number of
// symbols, and what is only a coincidence in them is soon broken.
std::optional<SizePattern> generalise(const Key& key, std::span<const Sample> samples);

}  // namespace weft::trace
