// Records an external op: a node for the evaluator, and a custom function for autograd.
#include "weft/external_op.hpp"

#include <algorithm>

#include "kernels/memory.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/tensor/devices.hpp"
#include "weft/custom_function.hpp"

namespace weft {
namespace {

using autograd::variable_list;
using trace::Value;

size_t byte_count(IntArrayRef sizes, ScalarType dtype) { return trace::numel(sizes) * elementSize(dtype); }

std::vector<trace::Data> run_on_buffers(const decltype(ExternalOp::run)& run, std::span<const Value> inputs,
                                        const std::vector<trace::Ints>& input_sizes,
                                        const std::vector<TensorSpec>& specs) {
  std::vector<HostBuffer<const std::byte>> sources;
  sources.reserve(inputs.size());
  for (const Value& input : inputs) {
    const trace::Ints& sizes = input_sizes[sources.size()];
    sources.push_back(
        {.sizes = sizes, .dtype = input.dtype(), .bytes = {input.node().data.get(), byte_count(sizes, input.dtype())}});
  }
  std::vector<trace::Data> results;
  std::vector<HostBuffer<std::byte>> targets;
  for (const TensorSpec& spec : specs) {
    const size_t bytes = byte_count(spec.sizes, spec.dtype);
    results.push_back(kernels::allocate(static_cast<int64_t>(bytes)));
    targets.push_back({.sizes = spec.sizes, .dtype = spec.dtype, .bytes = {results.back().get(), bytes}});
  }
  run(sources, targets);
  return results;
}

variable_list record(const ExternalOp& op, TensorList inputs) {
  const std::vector<TensorSpec> specs = op.shapes(inputs);
  for (const TensorSpec& spec : specs) trace::check_shape(op.name, spec.sizes);
  std::vector<Value> values;
  values.reserve(inputs.size());
  std::vector<trace::Ints> input_sizes;
  input_sizes.reserve(inputs.size());
  // The callback runs on the host, and its results go back to the inputs' GPU.
  trace::DeviceId device = trace::kHost;
  for (const Tensor& input : inputs) {
    input_sizes.push_back(trace::to_ints(input.sizes()));
    values.push_back(runtime::moved_to(trace::kHost, input.impl()->read(false)).value);
    device = std::max(device, runtime::device_of(input));
  }

  const auto run = [run = op.run, input_sizes, specs](std::span<const Value> ready) {
    return run_on_buffers(run, ready, input_sizes, specs);
  };
  const Value call =
      runtime::record_call({.name = op.name, .run = run, .skip = op.skip, .results = {}}, values, op.is_ordered);
  values.clear();
  if (op.is_ordered) runtime::note_ordered_call(call);

  variable_list outputs;
  outputs.reserve(specs.size());
  for (const TensorSpec& spec : specs) {
    const Value result = trace::external_result(call, std::ssize(outputs), spec.dtype, trace::to_shape(spec.sizes));
    outputs.push_back(runtime::wrap(runtime::moved_to(device, runtime::Traced(result))));
  }
  return outputs;
}

}  // namespace

std::vector<Tensor> ExternalOp::operator()(TensorList inputs) const {
  WEFT_CHECK(!name.empty() && shapes && run, "ExternalOp: name, shapes and run must all be set");
  WEFT_CHECK(std::ranges::all_of(inputs, &Tensor::defined), name, ": an input is an undefined tensor");
  if (!GradMode::is_enabled() || std::ranges::none_of(inputs, &Tensor::requires_grad)) return record(*this, inputs);

  autograd::detail::FunctionCall call(
      name, [name = name, gradient = gradient](autograd::AutogradContext* context, const variable_list& gradients) {
        WEFT_CHECK(gradient, name, ": the op has no gradient");
        return gradient(gradients, context->get_saved_variables());
      });
  call.add_argument(inputs);
  const variable_list outputs = record(*this, inputs);
  variable_list saved = saves_inputs ? inputs.vec() : variable_list();
  if (saves_outputs) saved.insert(saved.end(), outputs.begin(), outputs.end());
  call.context()->save_for_backward(std::move(saved));
  return call.finish(outputs);
}

}  // namespace weft
