#include "tests/ops/outcome.hpp"

#include "tests/support/random.hpp"

namespace weft::op_table {

using support::Values;

Values random_values(const Input& input, ScalarType dtype, uint64_t seed) {
  support::Random random(seed);
  Values values{.dtype = input.dtype.value_or(dtype), .sizes = input.sizes, .elements = {}};
  const double widening = !input.dtype && isIntegralType(dtype, false) ? 3 : 1;
  values.elements.resize(support::count_of(input.sizes) * (isComplexType(values.dtype) ? 2 : 1));
  for (double& element : values.elements) {
    element = values.dtype == kBool ? random.uniform(0, 2) : widening * random.uniform(input.low, input.high);
    if (isIntegralType(values.dtype, true)) element = std::floor(element);
  }
  return values;
}

std::vector<Values> input_values(const std::vector<Input>& inputs, ScalarType dtype) {
  std::vector<Values> values;
  values.reserve(inputs.size());
  for (const Input& input : inputs) values.push_back(random_values(input, dtype, values.size()));
  return values;
}

Tensors make_inputs(const std::vector<Input>& inputs, ScalarType dtype) {
  Tensors tensors;
  for (const Values& values : input_values(inputs, dtype)) {
    const bool takes_gradient = !inputs[tensors.size()].dtype && isDifferentiableType(dtype);
    tensors.push_back(to_tensor(values).requires_grad_(takes_gradient));
  }
  return tensors;
}

Tensor noise_like(const Tensor& tensor, uint64_t seed) {
  constexpr uint64_t kPastTheInputs = 100;
  return to_tensor(random_values(reals(tensor.sizes(), -1, 1), tensor.scalar_type(), kPastTheInputs + seed));
}

Tensors gradients_of(const Tensors& results, const Tensors& inputs) {
  const auto tracked = [](Tensors tensors) {
    std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.requires_grad(); });
    return tensors;
  };
  const Tensors outputs = tracked(results);
  const Tensors leaves = tracked(inputs);
  if (outputs.empty() || leaves.empty()) return {};
  Tensors weights;
  for (const Tensor& output : outputs) weights.push_back(noise_like(output, weights.size()));
  Tensors gradients = autograd::grad(outputs, leaves, weights, std::nullopt, false, true);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = zeros_like(leaves[i]);
  }
  return gradients;
}

Outcome outcome_of(const std::function<Tensors(const Tensors&)>& call, const Tensors& inputs) {
  Tensors tensors = call(inputs);
  std::ranges::copy(gradients_of(tensors, inputs), std::back_inserter(tensors));
  eval(tensors);
  Outcome outcome;
  std::ranges::transform(tensors, std::back_inserter(outcome), support::read);
  return outcome;
}

bool draws_random_numbers(const Row& row, const Sample& sample) {
  const auto outcome_from_seed = [&](uint64_t seed) {
    Outcome outcome;
    for (const Tensor& result : sample.call(make_inputs(sample.inputs, row.dtypes.front()), seed))
      outcome.push_back(support::read(result));
    return outcome;
  };
  return difference(outcome_from_seed(1), outcome_from_seed(2), kFloat64).has_value();
}

std::optional<std::string> difference(const Outcome& actual, const Outcome& expected, ScalarType dtype) {
  if (actual.size() != expected.size()) return str(actual.size(), " results and gradients, not ", expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    // The 16-bit types compute in float32, so only their final roundings can differ.
    const auto allowance = [](ScalarType type) { return support::epsilon(type) * (elementSize(type) == 2 ? 2 : 32); };
    const double relative = std::max(allowance(dtype), allowance(expected[i].dtype));
    support::Tolerance tolerance;
    if (!isIntegralType(expected[i].dtype, true)) tolerance = {.absolute = relative, .relative = relative};
    if (const auto failure = support::difference(actual[i], expected[i], tolerance))
      return str("tensor ", i, ": ", *failure);
  }
  return std::nullopt;
}

}  // namespace weft::op_table
