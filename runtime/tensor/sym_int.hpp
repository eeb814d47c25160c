// Between the sizes that users hold and the trace's.
#pragma once

#include "trace/shape.hpp"
#include "weft/sym_int.hpp"

namespace weft::runtime {

SymInt to_sym_int(const trace::Size& size);

// A number that is too large for any size, in either direction, becomes one that is only just too large.
trace::Size clamped_size(int64_t number);
trace::Size clamped_size(const SymInt& size);

// `size`, computed now if its formula has grown so long that working with it would cost more.
trace::Size kept_simple(const trace::Size& size);

// `size`, computed now unless it is sure to be negative, or sure not to be.
trace::Size with_known_sign(const trace::Size& size);

}  // namespace weft::runtime
