// What a step may do besides calling weft. The programs that are printed call the same functions.
#pragma once

#include "tests/ops/row.hpp"
#include "tests/runtime/programs/program.hpp"

namespace weft::programs {

Tensor make_input(const Frame& frame, uint64_t seed, const support::Sizes& shape, ScalarType dtype);
Tensor make_indices(const Frame& frame, uint64_t seed, const support::Sizes& shape, int64_t bound);

// `tensor`, moved by the frame's jitter. It is for what the inputs' jitter may miss: random numbers, and sums of
// constants.
Tensor disturbed(const Frame& frame, const Tensor& tensor);

// Within (-1, 1), with a grad_fn. Undefined if there is no gradient.
Tensor bounded_gradient(const Tensor& loss, const Tensor& parameter);

// Every sample of the op table, with its row.
struct TableSample {
  const op_table::Row* row;
  const op_table::Sample* sample;
};
const std::vector<TableSample>& table_samples();

// Observes the sample's results and gradients, which are judged as the op table judges them.
void observe_sample(Frame& frame, size_t sample, ScalarType dtype);

}  // namespace weft::programs
