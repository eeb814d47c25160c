// The files of Python's `torch.save`, as nested values.
#pragma once

#include <vector>

#include "weft/ivalue.hpp"

namespace weft {

/// The bytes of a file that `torch.load` reads.
std::vector<char> pickle_save(const IValue& value);
/// Builds only tensors, numbers, strings, lists, tuples and dicts. It runs no code, and names anything else in its
/// error. Every tensor comes to the CPU.
IValue pickle_load(const std::vector<char>& data);

}  // namespace weft
