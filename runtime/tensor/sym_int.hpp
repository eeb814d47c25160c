// Conversions between the public SymInt and trace::Size.
#pragma once

#include "trace/shape.hpp"
#include "weft/sym_int.hpp"

namespace weft::runtime {

SymInt to_sym_int(const trace::Size& size);

// Saturates at just beyond ±kMaxElements, so the result is still out of range but arithmetic on it cannot overflow.
trace::Size clamped_size(int64_t number);
trace::Size clamped_size(const SymInt& size);

// `size`, evaluated now if its expression has grown so large that symbolic arithmetic would cost more.
trace::Size kept_simple(const trace::Size& size);

// `size`, evaluated now unless its sign is provable.
trace::Size with_known_sign(const trace::Size& size);

}  // namespace weft::runtime
