// The IDX format, in which MNIST and its relatives are published.
#pragma once

#include <string>

#include "weft/tensor.hpp"

namespace weft::data {

/// Reads a file, plain or gzipped whatever its name, as a tensor of the shape and element type that it declares: uint8,
/// int8, int16, int32, float32 or float64. A missing or damaged file throws an `Error` that names it and the cause.
/// Memory is allocated as data is read, so a corrupt header cannot cause a huge allocation.
Tensor read_idx(const std::string& path);

}  // namespace weft::data
