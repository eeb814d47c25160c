// How each dtype is held in lanes, and the casts between them.
//
// float32, float64, int32 and int64 are themselves. A bool is a mask of either width. A narrower integer is an int32
// in its own range. A 16-bit float is its bits, held as an int16 is, so that moving one never alters a NaN.
#pragma once

#include "jit/ir/vector_builder.hpp"

namespace weft::jit {

constexpr ScalarType lane_type(ScalarType dtype) { return elementSize(dtype) < 4 ? kInt32 : dtype; }

// Brings an int32 into the range of a narrower `dtype`, as overflow would. Other dtypes need nothing.
Lanes wrap(Lanes value, ScalarType dtype);

// As kernels::convert.
Lanes cast(Lanes value, ScalarType from, ScalarType to);

}  // namespace weft::jit
