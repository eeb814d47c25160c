// Records an external op: a node for the evaluator, and a custom function for autograd.
#include "weft/external_op.hpp"

#include <algorithm>

#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/devices.hpp"
#include "runtime/tensor/sym_int.hpp"
#include "trace/error_status.hpp"
#include "trace/symbol.hpp"
#include "weft/custom_function.hpp"

namespace weft {
namespace {

using autograd::variable_list;
using trace::DeviceId;
using trace::Ints;
using trace::kHost;
using trace::Shape;
using trace::Size;
using trace::Symbol;
using trace::Value;

size_t byte_count(IntArrayRef sizes, ScalarType dtype) { return trace::numel(sizes) * elementSize(dtype); }

struct Output {
  Shape shape;
  ScalarType dtype = kFloat32;
  DeviceId device = kHost;  // Of the buffer that the callback fills.
};

// The symbols' sources are ready, and on the host.
Ints sizes_now(const char* op, const Shape& shape) {
  Ints sizes;
  for (const Size& extent : shape) sizes.push_back(runtime::value_without_specializing(extent));
  trace::check_shape(op, sizes);
  return sizes;
}

// `device` is the GPU that holds some of the buffers, if one does.
std::vector<trace::Data> run_on_buffers(const decltype(ExternalOp::run)& run, std::span<const Value> inputs,
                                        const std::vector<Output>& outputs, DeviceId device) {
  std::vector<Ints> sizes;
  sizes.reserve(inputs.size() + outputs.size());
  std::vector<HostBuffer<const std::byte>> sources;
  sources.reserve(inputs.size());
  for (const Value& input : inputs) {
    const Ints& own = sizes.emplace_back(sizes_now("an input", input.shape()));
    sources.push_back({.sizes = own,
                       .dtype = input.dtype(),
                       .bytes = {input.node().data.get(), byte_count(own, input.dtype())},
                       .device = trace::to_device(input.node().device)});
  }
  std::vector<trace::Data> results;
  std::vector<HostBuffer<std::byte>> targets;
  for (const Output& output : outputs) {
    const Ints& own = sizes.emplace_back(sizes_now("an output", output.shape));
    const auto bytes = static_cast<int64_t>(byte_count(own, output.dtype));
    results.push_back(output.device == kHost ? kernels::allocate(bytes) : kernels::cuda::allocate(device, bytes));
    targets.push_back({.sizes = own,
                       .dtype = output.dtype,
                       .bytes = {results.back().get(), static_cast<size_t>(bytes)},
                       .device = trace::to_device(output.device)});
  }
  std::optional<kernels::cuda::Current> context;
  if (device != kHost) {
    // Queued work writes the inputs, and may still be using the blocks that the outputs got.
    kernels::cuda::synchronize(device);
    context.emplace(device);
  }
  run(sources, targets);
  return results;
}

// Appends the sources of the output's symbolic size to `operands`, so that they are computed before the call.
Output describe(const std::string& op, const TensorSpec& spec, std::vector<Value>& operands) {
  trace::check_shape(op, spec.sizes);
  Output output{.shape = trace::to_shape(spec.sizes), .dtype = spec.dtype};
  if (!spec.rows) return output;
  WEFT_CHECK(!spec.sizes.empty(), op, ": an output of rank 0 has no rows");
  Size rows = specialized(runtime::clamped_size(*spec.rows));
  bool is_on_host = true;
  for_each_leaf(rows,
                [&](const Symbol& leaf) { is_on_host = is_on_host && leaf.source.node().device <= trace::kHost; });
  if (!is_on_host) rows = runtime::resolve(rows);
  for_each_leaf(rows, [&](const Symbol& leaf) { operands.push_back(leaf.source); });
  output.shape[0] = std::move(rows);
  trace::check_shape(op, output.shape);
  return output;
}

variable_list record(const ExternalOp& op, TensorList inputs) {
  const std::vector<TensorSpec> specs = op.shapes(inputs);
  DeviceId device = kHost;
  for (const Tensor& input : inputs) device = std::max(device, runtime::device_of(input));
  const DeviceId buffer_device = op.takes_device_memory ? device : kHost;

  // A call's operands are all on the host. So an input that stays on the GPU is computed now, and has a placeholder.
  std::optional<runtime::Cause> cause;
  if (device != kHost) cause.emplace("an external op on CUDA tensors");
  std::vector<Value> operands;
  std::vector<Value> device_inputs(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const runtime::Variable input = inputs[i].impl()->read(false);
    if (buffer_device == kHost || runtime::device_of(inputs[i]) != buffer_device) {
      operands.push_back(runtime::moved_to(kHost, input).value);
      continue;
    }
    device_inputs[i] = trace::placed(input.value, buffer_device);
    runtime::data_of(device_inputs[i]);
    runtime::resolve(device_inputs[i].shape());
    operands.push_back(trace::input(kBool, {Size(0)}, kernels::allocate(0)));
  }
  std::vector<Output> described;
  described.reserve(specs.size());
  for (const TensorSpec& spec : specs) {
    described.push_back(describe(op.name, spec, operands));
    described.back().device = spec.is_on_host ? kHost : buffer_device;
  }

  const auto run = [run = op.run, device_inputs = std::move(device_inputs), described,
                    buffer_device](std::span<const Value> ready) {
    std::vector<Value> values = device_inputs;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!values[i]) values[i] = ready[i];
    }
    return run_on_buffers(run, values, described, buffer_device);
  };
  const auto callee = std::make_shared<runtime::ExternalCall>();
  callee->op_name = op.name;
  callee->output_count = std::ssize(described);
  callee->run = run;
  callee->skip = op.skip;
  const auto [call, status] = runtime::record_call(callee, operands, op.is_ordered);
  operands.clear();
  if (op.is_ordered) runtime::note_ordered_call(call);
  if (device != kHost) runtime::data_of(with_status(status->code, status));

  variable_list outputs;
  outputs.reserve(specs.size());
  for (const Output& output : described) {
    Value result = with_status(
        trace::result(call, std::ssize(outputs), {.dtype = output.dtype, .shape = trace::to_shape(output.shape)}),
        status);
    if (output.device != kHost) {
      const trace::Data memory = runtime::data_of(result);
      result = trace::input(output.dtype, trace::to_shape(runtime::resolve(output.shape)), memory, output.device);
    }
    const DeviceId target = specs[outputs.size()].is_on_host ? kHost : device;
    outputs.push_back(runtime::wrap(runtime::moved_to(target, runtime::Variable(std::move(result)))));
  }
  return outputs;
}

}  // namespace

SymInt lazy_size(const Tensor& count, int64_t hint) {
  constexpr int64_t kLargest = int64_t{1} << 40;
  WEFT_CHECK(isIntegralType(count.dtype(), false) && count.numel() == 1, "lazy_size: needs one integer, but got ",
             dtype_name(count.dtype()), count.sizes());
  const Tensor held = count.to(kInt64).clamp(0, kLargest);
  return runtime::to_sym_int(
      runtime::size_from(held.impl()->read(false).value, 0, kLargest, std::clamp<int64_t>(hint, 1, kLargest)));
}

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
