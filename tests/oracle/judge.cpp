#include "tests/oracle/judge.hpp"

#include <cfloat>

#include "tests/oracle/known_differences.hpp"

namespace weft::oracle {
namespace {

using support::distance;
using Fault = std::optional<std::string>;

double finite_or_zero(double number) { return std::isfinite(number) ? std::abs(number) : 0; }

bool is_excused(const SampleCase& sample_case, double own, double peer) {
  return (std::isnan(peer) && has_leeway(sample_case.name, Leeway::no_nan)) ||
         (std::isinf(peer) && has_leeway(sample_case.name, Leeway::overflows)) ||
         (std::isnan(own) && has_leeway(sample_case.name, Leeway::nan_for_number)) ||
         (distance(own, peer) < 1e-13 && has_leeway(sample_case.name, Leeway::cancels));
}

// An element is right if it is libtorch's. It is also right if it is about as near to the exact value as libtorch's is,
// or as near as rounded inputs allow. So weft may differ from libtorch by being more accurate, but not by being less.
Fault compare_elements(const SampleCase& sample_case, const TensorRecord& actual, const TensorRecord& expected) {
  const ScalarType dtype = expected.values.dtype;
  // Sums of rounded terms can cancel in ways that moving the inputs does not show.
  const double wide_roundings = sample_case.is_pointwise ? 64 : 512;
  const auto roundings = [&](ScalarType type) {
    return support::epsilon(type) * (elementSize(type) == 2 ? 2 : wide_roundings);
  };
  const ScalarType precision = has_leeway(sample_case.name, Leeway::float32_digits) ? kFloat32 : sample_case.dtype;
  const double relative = isIntegralType(dtype, true) ? 0 : std::max(roundings(dtype), roundings(precision));
  // Without sensitivities, what cancels is judged against the largest element. Subnormal numbers have few digits.
  const bool knows_cancellation = sample_case.extreme != nullptr && !sample_case.extreme->is_at_kinks &&
                                  !has_leeway(sample_case.name, Leeway::normwise);
  const double absolute = knows_cancellation ? 4 * FLT_MIN : relative * support::largest_finite(expected.values);
  const std::vector<double> rounded =
      expected.exact.empty()
          ? expected.exact
          : support::read(support::to_tensor({dtype, expected.values.sizes, expected.exact})).elements;

  for (size_t i = 0; i < expected.values.elements.size(); ++i) {
    const double own = actual.values.elements[i];
    const double peer = expected.values.elements[i];
    if (distance(own, peer) <= absolute + (relative * finite_or_zero(peer))) continue;
    if (is_excused(sample_case, own, peer)) continue;
    if (rounded.empty()) return str("element ", i, " is ", std::setprecision(9), own, ", but libtorch's is ", peer);
    const double allowance = absolute + (relative * finite_or_zero(rounded[i])) + (4 * distance(peer, rounded[i])) +
                             (16 * expected.sensitivity[i]);
    if (distance(own, rounded[i]) <= allowance) continue;
    // Whether a sum of terms near the top of the range overflows, and to what, depends on their order.
    const bool has_huge_terms = expected.sensitivity[i] > FLT_MAX * FLT_EPSILON / 4;
    if (sample_case.is_sum_of_products && has_huge_terms && !std::isfinite(own)) continue;
    return str("element ", i, " is ", std::setprecision(9), own, ", but libtorch's is ", peer, ", and in float64 ",
               expected.exact[i]);
  }
  return std::nullopt;
}

Fault compare_strides(const TensorRecord& actual, const TensorRecord& expected) {
  const support::Sizes& sizes = expected.values.sizes;
  for (size_t dim = 0; dim < expected.strides.size() && support::count_of(sizes) > 0; ++dim) {
    if (sizes[dim] > 1 && actual.strides[dim] != expected.strides[dim])
      return str("the strides are ", IntArrayRef(actual.strides), ", not ", IntArrayRef(expected.strides));
  }
  return std::nullopt;
}

Fault compare_forms(const SampleCase& sample_case, const TensorRecord& actual, const TensorRecord& expected) {
  if (actual.values.dtype != expected.values.dtype || actual.values.sizes != expected.values.sizes)
    return support::difference(actual.values, expected.values);
  // libtorch also sets it on the results of a few ops that have no derivative, and throws in the backward pass.
  if (sample_case.has_gradient && actual.requires_grad != expected.requires_grad)
    return str("requires_grad is ", actual.requires_grad);
  return has_leeway(sample_case.name, Leeway::dense_result) ? std::nullopt : compare_strides(actual, expected);
}

bool may_have_ties(const SampleCase& sample_case) {
  return sample_case.extreme != nullptr || isIntegralType(sample_case.dtype, true) ||
         elementSize(sample_case.dtype) == 2;
}

// Whether the two libraries owe each other the same elements in tensor `i`.
bool are_elements_specified(const SampleCase& sample_case, size_t i) {
  if (sample_case.is_random) return false;
  if (has_leeway(sample_case.name, Leeway::open_gradient) && sample_case.extreme != nullptr) return i == 0;
  const bool are_sorted_values = i == 0 && !sample_case.name.starts_with("argsort");
  return !has_leeway(sample_case.name, Leeway::tied_indices) || !may_have_ties(sample_case) || are_sorted_values;
}

Fault compare_tensors(const SampleCase& sample_case, const SampleRecord& actual, const SampleRecord& expected) {
  const auto has_elements = [](const std::optional<TensorRecord>& tensor) {
    return tensor && !tensor->values.elements.empty();
  };
  const bool is_empty = expected.tensors.empty() || !has_elements(expected.tensors.front());
  for (size_t i = 0; i < actual.tensors.size(); ++i) {
    const std::optional<TensorRecord>& own = actual.tensors[i];
    const std::optional<TensorRecord>& peer = expected.tensors[i];
    // Zeros in place of no gradient would let weight decay move a parameter that libtorch leaves.
    if (!peer && own && expected.has_all_derivatives && !is_empty) return str("tensor ", i, " is defined");
    if (!own && peer && !has_leeway(sample_case.name, Leeway::unused_input)) return str("tensor ", i, " is undefined");
    if (!own || !peer) continue;
    Fault fault = compare_forms(sample_case, *own, *peer);
    if (!fault && are_elements_specified(sample_case, i)) fault = compare_elements(sample_case, *own, *peer);
    if (fault) return str("tensor ", i, ": ", *fault);
  }
  return std::nullopt;
}

}  // namespace

Fault find_mismatch(const SampleCase& sample_case, const SampleRecord& actual, const SampleRecord& expected) {
  if (expected.error) {
    // weft may take more dtypes and layouts than libtorch, but it must refuse the same values.
    const bool is_about_values = sample_case.extreme != nullptr;
    return is_about_values && !actual.error ? Fault("only libtorch threw: " + *expected.error) : std::nullopt;
  }
  if (actual.error) return "only weft threw: " + *actual.error;
  if (actual.tensors.size() != expected.tensors.size()) return "the counts of results differ";
  if (has_leeway(sample_case.name, Leeway::sorted_nan) || has_leeway(sample_case.name, Leeway::out_of_range))
    return std::nullopt;
  if (const Fault fault = compare_tensors(sample_case, actual, expected)) return fault;
  if (expected.allows_second_pass && !actual.allows_second_pass) return "a second backward pass throws";
  return std::nullopt;
}

}  // namespace weft::oracle
