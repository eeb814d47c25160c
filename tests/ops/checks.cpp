#include "tests/ops/checks.hpp"

#include "tests/ops/outcome.hpp"
#include "tests/ops/variations.hpp"
#include "tests/support/options_guard.hpp"

namespace weft::op_table {
namespace {

using support::read;
using support::Values;
using Failure = std::optional<std::string>;

constexpr std::array kModes{Mode::fused, Mode::eager, Mode::reference};

const char* name_of(Mode mode) {
  switch (mode) {
    case Mode::fused: return "fused";
    case Mode::eager: return "eager";
    case Mode::reference: return "reference";
  }
  return "";
}

// Runs one check of one call. An exception is a failure like any other.
void note(Failures& failures, const Row& row, const Call& call, const std::string& setting,
          const std::function<Failure()>& check) {
  Failure failure;
  try {
    failure = check();
  } catch (const std::exception& error) {
    failure = str("threw: ", error.what());
  }
  if (failure) failures.push_back(str(row.name, ": ", call.text, " (", setting, "): ", *failure));
}

std::string describe(const Sample& sample, ScalarType dtype) {
  std::string text(dtype_name(dtype));
  for (const Input& input : sample.inputs) text += str(IntArrayRef(input.sizes));
  return text;
}

// ---- Expected values ----

Failure compare_with_literals(const Pin& pin) {
  Tensors inputs;
  for (const TensorData& literal : pin.inputs) inputs.push_back(tensor(literal));
  Outcome expected;
  for (const TensorData& literal : pin.results) expected.push_back(read(tensor(literal)));
  return difference(outcome_of(pin.call, inputs), expected, kFloat32);
}

Failure compare_with_formula(const Row& row, ScalarType dtype) {
  const Sample& sample = row.samples.front();
  const Tensors inputs = make_inputs(sample.inputs, dtype);
  const Values actual = read(sample.call(inputs).at(0));
  Outcome operands;
  std::ranges::transform(inputs, std::back_inserter(operands), read);
  operands.resize(3, operands.front());

  Values expected = operands.front();
  expected.dtype = actual.dtype;
  for (size_t i = 0; i < expected.elements.size(); ++i)
    expected.elements[i] = row.formula(operands[0].elements[i], operands[1].elements.at(i), operands[2].elements.at(i));
  return difference({actual}, {read(to_tensor(expected))}, dtype);
}

// ---- Derivatives ----

using Objective = std::function<Tensor(const Tensors&)>;

// Squared, so that even a linear op has a second derivative that runs through its gradient's gradient.
Tensor sum_of_squares(const Tensors& results) {
  Tensor total = zeros({}, kFloat64);
  uint64_t seed = 0;
  for (const Tensor& result : results) {
    const Tensor parts = result.is_complex() ? view_as_real(result) : result;
    if (parts.is_floating_point()) total = total + (parts + noise_like(parts, seed++)).square().sum();
  }
  return total;
}

// The derivative of `value` along a fixed random direction in the inputs.
Tensor slope(const Tensor& value, const Tensors& inputs, uint64_t direction) {
  Tensor total = zeros({}, kFloat64);
  for (size_t i = 0; i < inputs.size() && value.requires_grad(); ++i) {
    if (!inputs[i].requires_grad()) continue;
    const Tensor gradient = autograd::grad({value}, {inputs[i]}, {}, true, true, true)[0];
    if (gradient.defined()) total = total + (gradient * noise_like(gradient, direction + i)).sum();
  }
  return total;
}

Failure compare_with_differences(const Objective& objective, const Tensors& inputs, uint64_t direction) {
  constexpr double kStep = 1e-6;
  const auto value_at = [&](double distance) {
    Tensors moved = inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].requires_grad()) continue;
      moved[i] = inputs[i].detach().add(noise_like(inputs[i], direction + i), distance).requires_grad_();
    }
    return objective(moved).item<double>();
  };
  const double above = value_at(kStep);
  const double estimate = (above - value_at(-kStep)) / (2 * kStep);
  const auto exact = slope(objective(inputs), inputs, direction).item<double>();
  if (std::abs(exact - estimate) <= 1e-6 * (1 + std::abs(estimate)) + 1e-8 * std::abs(above)) return std::nullopt;
  return str("the derivative is ", std::setprecision(10), exact, ", but differences give ", estimate);
}

// ---- Layouts ----

Tensor strided_copy(const Tensor& input) {
  return laid_out(input, Layout::gapped).requires_grad_(input.requires_grad());
}

Tensor pending_cat(const Tensor& input, int64_t dim) {
  if (input.dim() == 0) return input;
  const int64_t cut = input.size(dim) / 3;
  Tensors pieces = input.split({cut, input.size(dim) - cut}, dim);
  for (Tensor& piece : pieces) piece = piece.clone();
  eval(pieces);
  return cat(pieces, dim);
}

Tensors each(Tensors tensors, const std::function<Tensor(const Tensor&)>& change) {
  for (Tensor& tensor : tensors) tensor = change(tensor);
  return tensors;
}

Failure compare_memory_formats(const Call& call, const Tensors& inputs) {
  const Tensors images = each(inputs, [](const Tensor& input) { return laid_out(input, Layout::channels_last); });
  const Tensor usual = call(inputs).at(0);
  const Tensor result = call(images).at(0);
  if (!usual.is_contiguous() || !result.is_contiguous(MemoryFormat::ChannelsLast))
    return str("the strides are ", result.strides(), ", and for row-major inputs ", usual.strides());
  return difference({read(result)}, {read(usual)}, result.dtype());
}

// ---- Forms ----

// Reads the outcome through an alias that was made before the write.
Tensors run_in_place(const Call& call, Tensors inputs) {
  inputs[0] = inputs[0] + zeros_like(inputs[0]);
  const Tensor alias = inputs[0].view_as(inputs[0]);
  const Sizes before = inputs[0].sizes().vec();
  WEFT_CHECK(call(inputs).at(0).is_same(inputs[0]), "the result is not the tensor itself");
  return {inputs[0].sizes() == before ? alias : inputs[0]};
}

Failure compare_in_place(const Sample& sample, const Call& form, ScalarType dtype) {
  const Tensors inputs = make_inputs(sample.inputs, dtype);
  const Tensor result = sample.call(inputs).at(0);
  if (!can_store(result, dtype)) return std::nullopt;
  const Outcome expected = outcome_of([&](const Tensors& x) { return Tensors{sample.call(x)[0].to(dtype)}; }, inputs);
  Outcome actual = outcome_of([&](const Tensors& x) { return run_in_place(form, x); }, inputs);
  // Overwriting with a constant leaves a grad_fn, whose gradients are zero.
  if (!result.requires_grad()) actual.resize(1);
  return difference(actual, expected, dtype);
}

Failure compare_listed_forms(const Call& call, const Tensors& inputs) {
  if (call.check_forms == nullptr) return std::nullopt;
  const FormCheck check(call, inputs);
  return check.failures.empty() ? Failure() : check.failures.front();
}

Failure compare_aliasing(const Row& row, const Sample& sample) {
  const Tensors inputs = each(make_inputs(sample.inputs, row.dtypes.front()), &Tensor::detach);
  Tensors early = sample.call(inputs);
  Outcome expected = outcome_of(sample.call, inputs);
  inputs[0].copy_(noise_like(inputs[0], 0));
  if (row.is_view) expected = outcome_of(sample.call, inputs);
  return difference(outcome_of([&](const Tensors&) { return early; }, {}), expected, row.dtypes.front());
}

}  // namespace

Stats work_between_neighbours(const Row& row, Mode mode) {
  const Sample& sample = row.samples.front();
  const Tensors inputs = make_inputs(sample.inputs, row.dtypes.front());
  const auto neighbour = [](const Tensor& x) {
    if (x.is_floating_point()) return x.sigmoid();
    if (x.is_complex()) return x.neg();
    return x.dtype() == kBool ? x.logical_not() : x.abs();
  };
  synchronize();
  const ModeGuard guard(mode);
  reset_stats();
  Tensors wanted = each(sample.call(each(inputs, neighbour)), neighbour);
  const int64_t launches_before = stats().kernels_launched;
  std::ranges::copy(gradients_of(wanted, inputs), std::back_inserter(wanted));
  // On a GPU, the weights of the gradient's seed are copied in.
  const int64_t copies = default_device().is_cuda() ? stats().kernels_launched - launches_before : 0;
  eval(wanted);
  Stats work = stats();
  work.kernels_launched -= copies;
  return work;
}

Failures check_is_complete(const Row& row) {
  Failures failures;
  if (row.samples.empty()) failures.push_back(row.name + ": has no samples");
  if (row.dtypes.empty()) failures.push_back(row.name + ": has no dtypes");
  if (row.pins.empty() && row.formula == nullptr) failures.push_back(row.name + ": has no expected value");
  if (row.fusion.has_value() == row.runs_alone) failures.push_back(row.name + ": must say whether it fuses");
  return failures;
}

Failures check_expected_values(const Row& row) {
  Failures failures;
  for (const Mode mode : kModes) {
    const ModeGuard guard(mode);
    for (const Pin& pin : row.pins)
      note(failures, row, pin.call, str("literals, ", name_of(mode)), [&] { return compare_with_literals(pin); });
    if (row.formula == nullptr) continue;
    for (const ScalarType dtype : row.dtypes) {
      if (isComplexType(dtype)) continue;
      note(failures, row, row.samples.front().call, str("formula, ", dtype_name(dtype), ", ", name_of(mode)),
           [&] { return compare_with_formula(row, dtype); });
    }
  }
  return failures;
}

Failures check_modes_agree(const Row& row, kernels::Isa isa) {
  const support::OptionsGuard options({.isa = isa});
  Failures failures;
  for (const Sample& sample : row.samples) {
    for (const ScalarType dtype : row.dtypes) {
      const auto run = [&](Mode mode) {
        const ModeGuard guard(mode);
        return outcome_of(sample.call, make_inputs(sample.inputs, dtype));
      };
      note(failures, row, sample.call, describe(sample, dtype), [&]() -> Failure {
        const Outcome expected = run(Mode::reference);
        for (const Mode mode : {Mode::fused, Mode::eager}) {
          if (const Failure failure = difference(run(mode), expected, dtype))
            return str(name_of(mode), " mode: ", *failure);
        }
        return std::nullopt;
      });
    }
  }
  return failures;
}

Failures check_derivatives(const Row& row) {
  Failures failures;
  if (std::ranges::count(row.dtypes, kFloat64) == 0) return failures;
  for (const Sample& sample : row.samples) {
    const Tensors inputs = make_inputs(sample.inputs, kFloat64);
    const std::string setting = describe(sample, kFloat64);
    note(failures, row, sample.call, setting, [&]() -> Failure {
      const bool is_tracked = std::ranges::any_of(sample.call(inputs), &Tensor::requires_grad);
      if (is_tracked == (row.gradient != Gradient::none)) return std::nullopt;
      return is_tracked ? "a result requires grad" : "no result requires grad";
    });
    if (row.gradient != Gradient::smooth) continue;
    const Objective value = [&](const Tensors& x) { return sum_of_squares(sample.call(x)); };
    const Objective derivative = [&](const Tensors& x) { return slope(value(x), x, 10); };
    note(failures, row, sample.call, "first derivative, " + setting,
         [&] { return compare_with_differences(value, inputs, 20); });
    note(failures, row, sample.call, "second derivative, " + setting,
         [&] { return compare_with_differences(derivative, inputs, 30); });
  }
  return failures;
}

Failures check_layouts(const Row& row) {
  Failures failures;
  const ScalarType dtype = row.dtypes.front();
  for (const Sample& sample : row.samples) {
    const Tensors inputs = make_inputs(sample.inputs, dtype);
    note(failures, row, sample.call, "strided, " + describe(sample, dtype), [&] {
      return difference(outcome_of(sample.call, each(inputs, strided_copy)), outcome_of(sample.call, inputs), dtype);
    });
    if (sample.keeps_channels_last)
      note(failures, row, sample.call, "channels last", [&] { return compare_memory_formats(sample.call, inputs); });
    for (const int64_t dim : {0, -1}) {
      const auto on_cats = [&](const Tensors& x) {
        return sample.call(each(x, [&](const Tensor& input) { return pending_cat(input, dim); }));
      };
      note(failures, row, sample.call, str("cats along dim ", dim, ", ", describe(sample, dtype)),
           [&] { return difference(outcome_of(on_cats, inputs), outcome_of(sample.call, inputs), dtype); });
    }
  }
  return failures;
}

Failures check_forms(const Row& row) {
  Failures failures;
  for (const Sample& sample : row.samples) {
    for (const ScalarType dtype : row.dtypes) {
      const Tensors inputs = make_inputs(sample.inputs, dtype);
      note(failures, row, sample.call, describe(sample, dtype),
           [&] { return compare_listed_forms(sample.call, inputs); });
      for (const Call& spelling : sample.spellings) {
        note(failures, row, spelling, describe(sample, dtype), [&] { return compare_listed_forms(spelling, inputs); });
        note(failures, row, spelling, describe(sample, dtype),
             [&] { return difference(outcome_of(spelling, inputs), outcome_of(sample.call, inputs), dtype); });
      }
      for (const Call& form : sample.in_place_forms)
        note(failures, row, form, describe(sample, dtype), [&] { return compare_in_place(sample, form, dtype); });
    }
    if (!sample.inputs.empty())
      note(failures, row, sample.call, "after a write to its input", [&] { return compare_aliasing(row, sample); });
  }
  return failures;
}

Failures check_rejections(const Row& row) {
  Failures failures;
  for (const Rejection& rejection : row.rejections) {
    note(failures, row, rejection.call, "bad arguments", [&]() -> Failure {
      const NoGradGuard no_grad;
      const Tensors inputs = make_inputs(rejection.inputs, row.dtypes.front());
      Tensors results;
      try {
        results = rejection.call(inputs);
        // A deferred error shows only when the results are read. It names the op, whatever the form.
        outcome_of([&](const Tensors&) { return results; }, inputs);
      } catch (const Error& error) {
        if (std::string_view(error.what()).starts_with(row.name))
          return results.empty() ? compare_listed_forms(rejection.call, inputs) : std::nullopt;
        return str("the message does not begin with the op's name: ", error.what());
      }
      return "was accepted";
    });
  }
  return failures;
}

Failures check_fusion(const Row& row) {
  Failures failures;
  if (!row.fusion) return failures;
  const support::OptionsGuard options({.isa = std::min(kernels::host_isa(), kernels::Isa::avx2)});
  note(failures, row, row.samples.front().call, "fusion", [&]() -> Failure {
    const auto is_within = [&](const Stats& work) {
      return work.kernels_launched <= row.fusion->launches && work.loops_run <= row.fusion->kernels;
    };
    const Stats fused = work_between_neighbours(row, Mode::fused);
    if (!is_within(fused)) return str("took ", fused.kernels_launched, " launches and ", fused.loops_run, " kernels");
    if (is_within(work_between_neighbours(row, Mode::eager))) return "the bound is so loose that eager mode meets it";
    return std::nullopt;
  });
  return failures;
}

Failures check_row(const Row& row) {
  Failures failures = check_is_complete(row);
  if (!failures.empty()) return failures;
  const ModeGuard guard(Mode::fused);
  for (const auto check :
       {check_expected_values, check_derivatives, check_layouts, check_forms, check_rejections, check_fusion}) {
    std::ranges::move(check(row), std::back_inserter(failures));
  }
  return failures;
}

}  // namespace weft::op_table
