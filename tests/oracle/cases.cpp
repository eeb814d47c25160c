#include "tests/oracle/cases.hpp"

#include "tests/ops/outcome.hpp"
#include "tests/runtime/programs/vocabulary.hpp"
#include "tests/support/random.hpp"

namespace weft::oracle {
namespace {

using op_table::Layout;
using op_table::Tensors;
using support::Values;

// Programs are drawn from the first so many seeds, all of which scripts/check-all runs.
constexpr uint64_t kProgramSeeds = 1000;

void add_variations(const op_table::Row& row, const op_table::Sample& sample, std::vector<SampleCase>& cases) {
  SampleCase usual{.sample = &sample, .name = str(row.name, ": ", sample.call.text, " on ")};
  for (const op_table::Input& input : sample.inputs) usual.name += str(IntArrayRef(input.sizes));
  usual.is_sum_of_products = row.name.starts_with("conv") || row.name.ends_with("attention");
  usual.has_gradient = row.gradient != op_table::Gradient::none;
  usual.is_pointwise = row.formula != nullptr;
  usual.is_random = draws_random_numbers(row, sample);
  const auto add = [&](ScalarType dtype, const std::string& variation) -> SampleCase& {
    SampleCase& added = cases.emplace_back(usual);
    added.dtype = dtype;
    added.name += str(", ", programs::constant_name(dtype), variation);
    return added;
  };

  for (const ScalarType dtype : row.dtypes) add(dtype, "").differentiates_twice = dtype == kFloat64;
  if (sample.inputs.empty()) return;
  const ScalarType first = row.dtypes.front();
  add(first, ", reversed").layout = Layout::reversed;
  add(first, ", gapped").layout = Layout::gapped;
  if (sample.inputs.front().sizes.size() > 2) add(first, ", channels last").layout = Layout::channels_last;
  if (sample.inputs.front().sizes.size() > 3) add(first, ", heads inside").layout = Layout::heads_inside;
  if (sample.inputs.front().sizes.size() < 4) {
    SampleCase& images = add(first, ", as images with channels last");
    images.layout = Layout::channels_last;
    images.is_raised_to_images = true;
  }
  if (first != kFloat32 || usual.is_random) return;
  for (const op_table::Extreme& extreme : op_table::extremes()) add(first, str(", ", extreme.name)).extreme = &extreme;
}

// Rounds numbers as the case's dtype does, whatever the precision that the case is run in.
class Rounding {
 public:
  Rounding(ScalarType dtype, uint64_t jitter_seed)
      : dtype_(dtype), jitter_(jitter_seed == 0 ? 0 : support::epsilon(dtype)), random_(jitter_seed) {}

  Tensor tensor_of(Values values, ScalarType precision) {
    values.dtype = dtype_;
    values = support::read(to_tensor(values));
    if (jitter_ != 0) {
      for (double& element : values.elements) element *= 1 + (jitter_ * random_.uniform(-1, 1));
    }
    values.dtype = precision;
    return to_tensor(values);
  }

  // What each output is multiplied by, to make a loss.
  Tensor weights_for(const Tensor& output, uint64_t seed) {
    const Values weights = random_values(op_table::reals(output.sizes(), -1, 1), output.scalar_type(), seed);
    const bool is_widened = isFloatingType(dtype_) && output.scalar_type() == kFloat64;
    return is_widened ? tensor_of(weights, kFloat64) : to_tensor(weights);
  }

 private:
  ScalarType dtype_;
  double jitter_;
  support::Random random_;
};

Tensors inputs_of(const SampleCase& sample_case, ScalarType precision, Rounding& rounding) {
  std::vector<op_table::Input> forms = sample_case.sample->inputs;
  for (op_table::Input& form : forms) {
    if (!sample_case.is_raised_to_images || form.sizes.size() != sample_case.sample->inputs.front().sizes.size())
      continue;
    while (form.sizes.size() < 4) form.sizes.insert(form.sizes.begin(), 5);
  }
  Tensors inputs;
  size_t position = 0;
  for (Values& values : input_values(forms, sample_case.dtype)) {
    const size_t input = inputs.size();
    const bool has_own_dtype = forms[input].dtype.has_value();
    if (sample_case.extreme != nullptr && !has_own_dtype) {
      for (double& element : values.elements) element = sample_case.extreme->element(element, input, position++);
    }
    const Tensor dense = has_own_dtype ? to_tensor(values) : rounding.tensor_of(values, precision);
    inputs.push_back(
        laid_out(dense, sample_case.layout).requires_grad_(!has_own_dtype && isDifferentiableType(precision)));
  }
  return inputs;
}

Tensors tracked(Tensors tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.defined() || !tensor.requires_grad(); });
  return tensors;
}

// One for each leaf. It is undefined if no output depends on the leaf.
Tensors weighted_gradients(const Tensors& results, const Tensors& leaves, Rounding& rounding, bool create_graph) {
  const Tensors outputs = tracked(results);
  if (outputs.empty() || leaves.empty()) return Tensors(leaves.size());
  constexpr uint64_t kFirstSeed = 100;
  Tensors weights;
  for (const Tensor& output : outputs) weights.push_back(rounding.weights_for(output, kFirstSeed + weights.size()));
  return autograd::grad(outputs, leaves, weights, create_graph, create_graph, /*allow_unused=*/true);
}

void add_gradients(const Tensors& gradients, SampleRecord& record) {
  for (const Tensor& gradient : gradients) {
    std::optional<TensorRecord>& added = record.tensors.emplace_back();
    if (gradient.defined()) added.emplace().values = support::read(gradient);
  }
}

template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

Selection::Selection(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const uint64_t first_program = support::Random(std::stoull(arguments.at(0))).below(kProgramSeeds);
  for (uint64_t i = 0; i < std::stoull(arguments.at(1)); ++i)
    program_seeds.push_back((first_program + i) % kProgramSeeds);

  for (const auto& [row, sample] : programs::table_samples()) {
    if (!sample->call.is_weft_only) add_variations(*row, *sample, samples);
  }
  const std::string text = arguments.size() > 2 ? arguments[2] : "";
  std::erase_if(samples, [&](const SampleCase& each) { return each.name.find(text) == std::string::npos; });
}

SampleRecord run_case(const SampleCase& sample_case, ScalarType precision, uint64_t jitter_seed) {
  SampleRecord record;
  record.name = sample_case.name;
  try {
    Rounding rounding(sample_case.dtype, jitter_seed);
    const Tensors inputs = inputs_of(sample_case, precision, rounding);
    const Tensors leaves = tracked(inputs);
    const Tensors results = sample_case.sample->call(inputs);
    // libtorch lacks a few derivatives. They then count as undefined.
    Tensors gradients(leaves.size());
    record.has_all_derivatives =
        succeeds([&] { gradients = weighted_gradients(results, leaves, rounding, sample_case.differentiates_twice); });
    for (const Tensor& result : results) {
      TensorRecord& added = record.tensors.emplace_back().emplace();
      added.values = support::read(result);
      added.strides = result.strides().vec();
      added.requires_grad = result.requires_grad();
    }
    add_gradients(gradients, record);
    if (sample_case.differentiates_twice) {
      Tensors second(leaves.size());
      record.has_all_derivatives &= succeeds([&] { second = weighted_gradients(gradients, leaves, rounding, false); });
      add_gradients(second, record);
    } else {
      record.allows_second_pass = succeeds([&] { weighted_gradients(results, leaves, rounding, false); });
    }
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    record.error = message.substr(0, message.find('\n'));
  }
  return record;
}

}  // namespace weft::oracle
