// The list of ops, after ATen's native_functions.yaml. Each family has a file. An entry is
//
//   WEFT_OP(result, name, (forms...), (type, parameter), (type, parameter, default), ...)
//
// and its forms are any of these:
//
//   function          neg(x)
//   method            x.neg(), where `x` is the first parameter
//   function_         neg_(x): in place. Every alias of `x` sees the change, and ops recorded earlier do not
//   method_           x.neg_()
//   partial_method_   x.scatter_(...): it leaves most elements alone, so other threads may write those
//   view_method_      x.squeeze_(): every handle of `x` takes the view's shape
//   out               neg_out(out, x): an empty `out` is resized, and any other must have the result's shape
//   two_outs          sort_out(values, indices, x)
//
// All of them call the op's one definition, `native::name` in ops/. To use the list, define WEFT_OP and include this
// file, which undefines it again.
#ifdef WEFT_OP
#include "weft/ops/activations.hpp"
#include "weft/ops/aliases.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/copies.hpp"
#include "weft/ops/distances.hpp"
#include "weft/ops/dropout.hpp"
#include "weft/ops/factories.hpp"
#include "weft/ops/fft.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/joins.hpp"
#include "weft/ops/linalg.hpp"
#include "weft/ops/losses.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/pointwise.hpp"
#include "weft/ops/random.hpp"
#include "weft/ops/reductions.hpp"
#include "weft/ops/selections.hpp"
#include "weft/ops/signals.hpp"
#include "weft/ops/sorting.hpp"
#include "weft/ops/special.hpp"
#include "weft/ops/views.hpp"
#include "weft/ops/vision.hpp"
#undef WEFT_OP
#endif
