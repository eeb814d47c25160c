// Gives the parts of a nested checkpoint the names that weft's own files use.
#pragma once

#include "nn/serialize/files.hpp"

namespace weft::serialize {

// Keys and positions join with dots, and a number becomes a tensor of rank 0. The state of a libtorch or a Python
// optimizer takes the layout of weft's. `name` is the file's.
Entries flattened(const IValue& root, const std::string& name);

}  // namespace weft::serialize
