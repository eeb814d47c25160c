// The functions that vector units lack, written in the ops that they have. Each lane's result depends on that lane
// alone, and is the same on every target. Special values follow the C library.
#pragma once

#include "jit/ir/vector_builder.hpp"

namespace weft::jit::vector_math {

// float32 and float64.
Lanes exp(Lanes x);
Lanes expm1(Lanes x);
Lanes log(Lanes x);
Lanes log1p(Lanes x);
Lanes tanh(Lanes x);
Lanes sigmoid(Lanes x);
Lanes sin(Lanes x);
Lanes cos(Lanes x);
Lanes erf(Lanes x);
Lanes atan2(Lanes y, Lanes x);
Lanes pow(Lanes x, Lanes y);
Lanes fmod(Lanes x, Lanes y);

// int32 and int64, as ScalarOp::div has it.
Lanes integer_quotient(Lanes a, Lanes b);

Lanes random_bits(Lanes counter, Lanes key0, Lanes key1);

}  // namespace weft::jit::vector_math
