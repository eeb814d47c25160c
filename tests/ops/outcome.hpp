// Makes a sample's inputs, and runs a call forward and backward.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/ops/row.hpp"

namespace weft::op_table {

// The same arguments always give the same elements.
support::Values random_values(const Input& input, ScalarType dtype, uint64_t seed);
std::vector<support::Values> input_values(const std::vector<Input>& inputs, ScalarType dtype);

// Leaves, which require grad wherever they can.
Tensors make_inputs(const std::vector<Input>& inputs, ScalarType dtype);

// A fixed random tensor of the same shape and dtype.
Tensor noise_like(const Tensor& tensor, uint64_t seed);

// For each input that requires grad, its gradient from a fixed random weighting of the results.
Tensors gradients_of(const Tensors& results, const Tensors& inputs);

// The results of `call`, and then their gradients.
using Outcome = std::vector<support::Values>;
Outcome outcome_of(const std::function<Tensors(const Tensors&)>& call, const Tensors& inputs);

bool draws_random_numbers(const Row& row, const Sample& sample);

// Allows the roundings of a short computation in `dtype`, or in a result's own dtype if that is narrower.
std::optional<std::string> difference(const Outcome& actual, const Outcome& expected, ScalarType dtype);

}  // namespace weft::op_table
