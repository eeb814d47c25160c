#include "tests/runtime/programs/vocabulary.hpp"

#include "tests/ops/outcome.hpp"
#include "tests/support/random.hpp"

namespace weft::programs {
namespace {

Tensor drawn(const Frame& frame, uint64_t seed, const support::Sizes& shape, ScalarType dtype, double low,
             double high) {
  support::Random random(seed * kMostRounds + frame.round);
  support::Random noise(~seed * static_cast<uint64_t>(std::abs(frame.jitter)));
  // Inputs all move one way, so that long sums move too, and round afresh.
  const double jitter = frame.jitter * support::epsilon(dtype);
  support::Values values{.dtype = dtype, .sizes = shape, .elements = std::vector<double>(support::count_of(shape))};
  for (double& element : values.elements) element = random.uniform(low, high) * (1 + jitter * noise.uniform(0, 1));
  return to_tensor(values);
}

}  // namespace

Tensor make_input(const Frame& frame, uint64_t seed, const support::Sizes& shape, ScalarType dtype) {
  const double range = isFloatingType(dtype) ? 1 : 9;
  return drawn(frame, seed, shape, dtype, -range, range);
}

Tensor make_indices(const Frame& frame, uint64_t seed, const support::Sizes& shape, int64_t bound) {
  return drawn(frame, seed, shape, kInt64, 0, static_cast<double>(bound));
}

Tensor disturbed(const Frame& frame, const Tensor& tensor) {
  return frame.jitter == 0 ? tensor : tensor * (1 + (frame.jitter * support::epsilon(tensor.scalar_type())));
}

Tensor bounded_gradient(const Tensor& loss, const Tensor& parameter) {
  if (!loss.requires_grad()) return {};
  const Tensor gradient = autograd::grad({loss}, {parameter}, {}, true, true, true)[0];
  return gradient.defined() ? gradient.tanh() : gradient;
}

const std::vector<TableSample>& table_samples() {
  static std::deque<op_table::Table> tables;
  static const std::vector<TableSample> samples = [] {
    std::vector<TableSample> all;
    for (const op_table::Family& family : op_table::kFamilies) {
      for (const op_table::Row& row : tables.emplace_back(family.rows()).rows()) {
        for (const op_table::Sample& sample : row.samples) all.push_back({.row = &row, .sample = &sample});
      }
    }
    return all;
  }();
  return samples;
}

void observe_sample(Frame& frame, size_t sample, ScalarType dtype) {
  const op_table::Sample& own = *table_samples().at(sample).sample;
  for (support::Values& values : op_table::outcome_of(own.call, make_inputs(own.inputs, dtype)))
    frame.observations.push_back({.label = own.call.text, .values = std::move(values), .table_dtype = dtype});
}

}  // namespace weft::programs
