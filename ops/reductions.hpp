// What the reductions share.
#pragma once

#include "runtime/tensor/arguments.hpp"

namespace weft::runtime {

// An empty list means every dim.
DimSet reduced_dims(const char* op, const Tensor& input, IntArrayRef dims);

// For a reduction with no identity, such as max. Throws, or returns a run-time check: see runtime/tensor/agreement.hpp.
Variable check_not_empty(const char* op, const Tensor& input, DimSet dims);

// How many elements go into each result.
Size reduced_count(const Tensor& input, DimSet dims);

// `input` as `dtype`, and then widened for arithmetic.
Variable read_widened(const Tensor& input, ScalarType dtype);

// The same, where `dtype` must be floating.
Variable read_floating(const char* op, const Tensor& input, ScalarType dtype);

// `probabilities`, with softmax's VJP leading back to `logits`.
Variable as_softmax_of(const Variable& probabilities, const Variable& logits, int dim);

}  // namespace weft::runtime
