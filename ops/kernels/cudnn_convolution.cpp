// Convolution and its gradients on a GPU, through cuDNN.
#include "jit/cuda/gpu_kernel.hpp"
#include "kernels/cuda/convolution.hpp"
#include "ops/kernels/registry.hpp"

namespace weft::ops {
namespace {

using kernels::cuda::ConvolutionArray;
using ArrayShapes = std::array<Shape, 3>;  // By ConvolutionArray.

// Its operands are the two arrays that it reads, in the order of ConvolutionArray.
class CudnnKernel final : public jit::cuda::GpuKernel {
 public:
  CudnnKernel(ConvolutionArray result, ArrayShapes shapes, const Axes& axes)
      : result_(result), shapes_(std::move(shapes)), axes_(axes) {}

  std::string name() const override {
    constexpr std::array kNames{"cudnn_transposed_convolution", "cudnn_filter_gradient", "cudnn_convolution"};
    return kNames.at(static_cast<size_t>(result_));
  }
  bool takes_short_floats() const override { return true; }
  int64_t flops_per_point() const override { return 2; }
  Shape sizes() const override { return shapes_[0]; }

  // The extents are the outputs, and the terms of each.
  void tile(jit::Kernel& kernel) const override {
    kernel.extents = {trace::numel(shapes_[2]), trace::numel(ShapeRef(shapes_[1]).slice(1))};
    for (size_t array = 0; array < shapes_.size(); ++array)
      touch_whole(kernel.operands[operand_of(array)], kernel.extents.size(), trace::numel(shapes_.at(array)));
  }

  jit::cuda::BatchCalls add_calls(jit::cuda::TableWriter& table, const jit::cuda::Batch& batch) const override {
    const jit::Kernel& kernel = *batch.kernels.front();
    const jit::Options& options = table.plan().options;
    kernels::cuda::ConvolutionProblem problem{
        .result = result_, .dtype = kernel.operands.back().dtype, .allows_tf32 = options.convolves_in_tf32};
    for (size_t at = 0; at < axes_.size(); ++at) {
      problem.padding.at(at) = axes_.at(at).before;
      problem.stride.at(at) = axes_.at(at).window.stride;
      problem.dilation.at(at) = axes_.at(at).window.dilation;
    }
    const int32_t first_word = table.next_word();
    for (size_t array = 0; array < shapes_.size(); ++array) {
      const jit::Operand& operand = kernel.operands[operand_of(array)];
      std::ranges::copy(trace::values_at(shapes_.at(array), table.sizes().values()), problem.shapes.at(array).begin());
      problem.alignments.at(array) = table.plan().alignment_of(operand);
      table.add_start(operand);
    }
    auto [call, workspace_bytes] = kernels::cuda::convolution_for(options.device, problem);
    table.add_address(jit::cuda::kArenaBase, table.take_scratch(workspace_bytes));
    return {.library_calls = {{.call = std::move(call), .first_word = first_word, .offsets = {0, 0, 0, 0}}}};
  }

 private:
  size_t operand_of(size_t array) const {
    const auto result = static_cast<size_t>(result_);
    if (array == result) return 2;
    return array < result ? array : array - 1;
  }

  ConvolutionArray result_;
  ArrayShapes shapes_;
  Axes axes_;
};

// cuDNN must be told every size, and many of its engines index with 32 bits.
bool suits_cudnn(const Call& call, const ArrayShapes& shapes) {
  const jit::Target& target = call.target();
  if (!target.is_cuda() || !target.options.uses_cudnn || !target.uses(jit::Pass::windows) ||
      !isFloatingType(call[0].dtype()))
    return false;
  bool suits = true;
  for (const Shape& shape : shapes) {
    const Size elements = trace::numel(shape);
    suits = suits && size_hint(elements) > 0 && size_hint(elements) <= INT32_MAX;
    for_each_leaf(elements, [&](const trace::Symbol& leaf) {
      suits = suits && call.context.symbols[leaf.id].source == trace::GraphSymbol::kArgument;
    });
  }
  return suits && kernels::cuda::cudnn() != nullptr;
}

// cuDNN pads both ends alike, and ignores what is left after the last window.
bool is_padded_evenly(const Axis& axis) {
  return axis.before >= 0 && axis.after <= axis.before && axis.before - axis.after < axis.window.stride;
}

// One of `arrays` is null, and is the result. Its shape follows from the op's rule.
Variables convolve(const ConvolutionOperator& op, const Call& call, std::array<Variable, 3> arrays) {
  const auto result = static_cast<size_t>(std::ranges::find_if(arrays, std::logical_not()) - arrays.begin());
  const std::array operands{call[0].value, call[1].value};
  ArrayShapes shapes;
  for (size_t array = 0; array < arrays.size(); ++array)
    shapes.at(array) = array == result ? op.shape_rule(ShapeRule(operands)).front().shape : arrays.at(array).shape();
  if (!suits_cudnn(call, shapes)) return {};

  auto& [images, filters, outputs] = arrays;
  const trace::Ints outputs_first{3, 0, 1, 2};
  shapes[1] = trace::permuted(shapes[1], outputs_first);
  if (filters) filters = permute(filters, outputs_first);
  const Axes& given = op.geometry().axes;
  Axes axes = given;
  for (const int at : {0, 1}) {
    if (is_padded_evenly(given.at(at))) continue;
    axes.at(at) = {.window = given.at(at).window};
    shapes[0][at + 1] += given.at(at).before + given.at(at).after;
    if (images) images = pad(images, at + 1, given.at(at).before, given.at(at).after, zero_like(images));
  }

  std::vector<trace::Value> read;
  for (const Variable& each : arrays) {
    if (each) read.push_back(each.value);
  }
  const auto kind = static_cast<ConvolutionArray>(result);
  Variable computed(trace::call_node(trace::Primitive::library, std::make_shared<CudnnKernel>(kind, shapes, axes),
                                     {read.begin(), read.end()},
                                     {.dtype = call[0].dtype(), .shape = shapes.at(result)}));
  if (kind == ConvolutionArray::filters) return {permute(computed, trace::inverse_order(outputs_first))};
  for (const int at : {0, 1}) {
    if (kind == ConvolutionArray::images && !is_padded_evenly(given.at(at)))
      computed = pad(computed, at + 1, -given.at(at).before, -given.at(at).after, zero_like(computed));
  }
  return {computed};
}

}  // namespace

Variables cudnn_convolution(const Convolution& op, const Call& call) {
  return convolve(op, call, {call[0], call[1], {}});
}

Variables cudnn_convolution(const TransposedConvolution& op, const Call& call) {
  return convolve(op, call, {Variable(), call[1], call[0]});
}

Variables cudnn_convolution(const FilterGradient& op, const Call& call) {
  return convolve(op, call, {call[0], {}, call[1]});
}

}  // namespace weft::ops
