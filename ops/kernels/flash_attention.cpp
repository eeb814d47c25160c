// Attention on a GPU's tensor cores, by the device kernels of jit/cuda/device/attention.cuh.
#include "jit/cuda/expressions.hpp"
#include "jit/cuda/gpu_kernel.hpp"
#include "kernels/memory.hpp"
#include "ops/kernels/registry.hpp"
#include "ops/reductions.hpp"

namespace weft::ops {
namespace {

namespace cuda = jit::cuda;

enum class AttentionPass : uint8_t { forward, query_gradient, key_gradients };
constexpr std::array kPassNames{"forward", "query_gradient", "key_gradients"};

// In the order of the device kernel's AttentionArray, which ends with the result.
// NOLINTNEXTLINE(readability-enum-initial-value): dropout has several arrays, and only the first has a name.
enum FlashArray : uint8_t {
  kQueries,
  kKeys,
  kValues,
  kScale,
  kMask,
  kFirstOfDropout,
  kGradient = kFirstOfDropout + AttentionForm::kDropoutOperands,
  kShift,
  kFactor,
  kDelta,
  kFlashArrays
};
// Each is null, a number, or [batch, heads, rows, columns], where any dim may be 1 to broadcast.
using FlashArrays = std::array<Variable, kFlashArrays>;

// The kernel's extents.
enum FlashDim : uint8_t { kBatchDim, kHeadDim, kQueryDim, kKeyDim, kWidthDim, kFlashDims };

constexpr int kWarps = 4;
constexpr int kTileRows = 16;

// The fields of the device kernel's Form that trade registers for reuse.
struct Tiling {
  int tiles = 1;
  int streamed_rows = 32;
  int part_rows = 16;
  int fewest_blocks = 1;
};

// With two tiles, each load from shared memory serves two products, and shared memory no longer sets the pace. Only
// short rows leave the registers for that.
Tiling tiling_for(AttentionPass pass, const AttentionForm& form) {
  const bool is_short = elementSize(form.fused_dtype) == 2 && form.fused_width <= 64;
  const bool is_plain = !form.has_mask && !form.has_dropout;
  if (!is_short) return {.part_rows = pass == AttentionPass::forward ? 32 : 16};
  if (pass == AttentionPass::key_gradients || !is_plain)
    return {.streamed_rows = 64, .part_rows = 32, .fewest_blocks = 2};
  return {.tiles = 2, .streamed_rows = 64, .part_rows = pass == AttentionPass::forward ? 64 : 16, .fewest_blocks = 2};
}

class FlashKernel final : public cuda::GpuKernel {
 public:
  FlashKernel(AttentionPass pass, const AttentionForm& form, Shape extents, const FlashArrays& arrays,
              Size result_elements)
      : pass_(pass), form_(form), extents_(std::move(extents)), result_elements_(std::move(result_elements)) {
    for (size_t array = 0, count = 0; array < arrays.size(); ++array)
      operand_of_.at(array) = arrays.at(array) ? static_cast<int>(count++) : jit::kNone;
  }

  std::string name() const override { return str("flash_attention_", kPassNames.at(static_cast<size_t>(pass_))); }
  bool takes_strides() const override { return true; }
  // The passes have two, three and four matmuls. A causal mask leaves about half of each.
  int64_t flops_per_point() const override { return (2 + static_cast<int64_t>(pass_)) * (form_.is_causal ? 1 : 2); }

  void tile(jit::Kernel& kernel) const override {
    kernel.extents = extents_;
    for (size_t array = 0; array < kFlashArrays; ++array) {
      if (operand_of_.at(array) == jit::kNone) continue;
      Shape& strides = kernel.operands[operand_of_.at(array)].access.strides;
      const Shape own = std::exchange(strides, Shape(kFlashDims, 0));
      for (size_t dim = 0; dim < own.size(); ++dim) strides[dims_of(array).at(dim)] = own[dim];
    }
    touch_whole(kernel.operands.back(), kFlashDims, result_elements_);
  }

  std::optional<cuda::DeviceKernelSource> device_kernel(const jit::Kernel& kernel,
                                                        const cuda::Plan& plan) const override {
    const auto is_aligned = [&](FlashArray array) {
      const jit::Operand* const operand = find(kernel, array);
      return operand == nullptr ||
             (operand->access.strides[kWidthDim] == 1 &&
              plan.alignment_of(*operand, ShapeRef(operand->access.strides).slice(0, kWidthDim)) == cuda::kVectorBytes);
    };
    const Tiling tiling = tiling_for(pass_, form_);
    const jit::Operand* const mask = find(kernel, kMask);
    const std::string form = str(std::boolalpha, "struct Form {\n  using T = ", cuda::type_name(form_.fused_dtype),
                                 ";\n  using Mask = ", mask != nullptr ? cuda::type_name(mask->dtype) : "void",
                                 ";\n  static constexpr int kWidth = ", form_.fused_width, ", kTiles = ", tiling.tiles,
                                 ", kStreamedRows = ", tiling.streamed_rows, ", kPartRows = ", tiling.part_rows,
                                 ";\n  static constexpr bool kIsAligned = ",
                                 std::ranges::all_of(std::array{kQueries, kKeys, kValues, kGradient}, is_aligned),
                                 ", kIsCausal = ", form_.is_causal, ", kHasDropout = ", form_.has_dropout,
                                 ", kHasManyDraws = ", form_.has_many_draws, ";\n};\n\n");
    return cuda::device_kernel_of(
        name(), form, str("attend<Form, AttentionPass::", kPassNames.at(static_cast<size_t>(pass_)), ">(job);"),
        {cuda::DeviceFile::tensor_cores, cuda::DeviceFile::attention},
        {.threads = kWarps * cuda::kWarp, .fewest_blocks = tiling.fewest_blocks});
  }

  // The batch's kernels have one form, so this one can write them all.
  cuda::BatchCalls add_calls(cuda::TableWriter& table, const cuda::Batch& batch) const override {
    return {.launches = {table.add_launch(batch.device_kernel, batch.kernels.size(), [&](size_t job) {
              const jit::Kernel& kernel = *batch.kernels[job];
              return std::min(add_job(table, kernel), most_blocks(table, batch, kernel));
            })}};
  }

 private:
  static std::array<FlashDim, 4> dims_of(size_t array) {
    return {kBatchDim, kHeadDim, array == kKeys || array == kValues ? kKeyDim : kQueryDim,
            array == kMask ? kKeyDim : kWidthDim};
  }

  const jit::Operand* find(const jit::Kernel& kernel, size_t array) const {
    return operand_of_.at(array) == jit::kNone ? nullptr : &kernel.operands[operand_of_.at(array)];
  }

  // Returns the blocks that it could use.
  int64_t add_job(cuda::TableWriter& table, const jit::Kernel& kernel) const {
    for (const Size& extent : ShapeRef(kernel.extents).slice(0, kWidthDim)) table.add(extent);
    for (size_t array = 0; array < kFlashArrays; ++array) {
      const jit::Operand* const operand = find(kernel, array);
      operand != nullptr ? table.add_start(*operand) : table.add(0);
      for (const FlashDim dim : dims_of(array)) table.add(operand != nullptr ? operand->access.strides[dim] : 0);
    }
    table.add_start(kernel.operands.back());
    const int64_t rows =
        table.sizes().most(kernel.extents[pass_ == AttentionPass::key_gradients ? kKeyDim : kQueryDim]);
    return table.sizes().most(kernel.extents[kBatchDim] * kernel.extents[kHeadDim]) *
           kernels::ceil_div(rows, int64_t{kWarps} * kTileRows * tiling_for(pass_, form_).tiles);
  }

  AttentionPass pass_;
  AttentionForm form_;
  Shape extents_;
  Size result_elements_;
  std::array<int, kFlashArrays> operand_of_{};
};

// Brings a call's operands to the kernel's four dims, and its results back.
class FlashLowering {
 public:
  FlashLowering(const AttentionForm& form, const Call& call, ShapeRef output)
      : form_(form), batch_(trace::to_shape(output.slice(0, output.size() - 2))) {
    if (batch_.empty()) batch_.emplace_back(1);
    const Shape& keys = call[AttentionForm::kKey].shape();
    extents_ = {trace::numel(ShapeRef(batch_).slice(0, batch_.size() - 1)), batch_.back(), output[output.size() - 2],
                keys[keys.size() - 2], form.fused_width};
    for (const FlashArray array : {kQueries, kKeys, kValues}) set(array, cast(call[array], form.fused_dtype));
    arrays_[kScale] = call[AttentionForm::kScale];
    if (form.has_mask) set(kMask, call[AttentionForm::kMask]);
    for (size_t i = form.first_dropout_operand(); i < form.forward_operands(); ++i)
      arrays_.at(kFirstOfDropout + i - form.first_dropout_operand()) = call[i];
  }

  // The last batch dim is the heads, and the others merge. Those stay broadcast if they all are.
  void set(FlashArray array, const Variable& value) {
    const ShapeRef matrix = ShapeRef(value.shape()).slice(value.rank() - 2);
    const int outer = std::max(value.rank() - 3, 0);
    const bool is_shared = trace::numel(ShapeRef(value.shape()).slice(0, outer)) == 1;
    Shape whole = value.shape();
    if (!is_shared) std::copy_n(batch_.begin(), outer, whole.begin());
    arrays_.at(array) = reshape(expand(value, whole), {is_shared ? 1 : extents_[kBatchDim],
                                                       value.rank() > 2 ? whole[outer] : 1, matrix[0], matrix[1]});
  }

  Size heads() const { return extents_[kBatchDim] * extents_[kHeadDim]; }
  Size elements_along(FlashDim rows) const { return heads() * extents_[rows] * form_.fused_width; }
  Size queries() const { return heads() * extents_[kQueryDim]; }

  // A library kernel has one result, so this is flat, and holds each of the pass's in turn.
  Variable run(AttentionPass pass, const Size& elements) const {
    std::vector<trace::Value> operands;
    for (const Variable& array : arrays_) {
      if (array) operands.push_back(array.value);
    }
    return Variable(trace::call_node(
        trace::Primitive::library, std::make_shared<FlashKernel>(pass, form_, extents_, arrays_, elements),
        {operands.begin(), operands.end()}, {.dtype = form_.fused_dtype, .shape = {elements}}));
  }

  // The kernel stores each row's heads side by side, so that a model can merge them with a view.
  Variable sequences_in(const Variable& results, const Size& start, FlashDim rows, int rank) const {
    const Variable stored = reshape(piece(results, {.dim = 0, .start = start, .length = elements_along(rows)}),
                                    {extents_[kBatchDim], extents_[rows], extents_[kHeadDim], form_.fused_width});
    Shape shape = rank > 2 ? batch_ : Shape();
    shape.push_back(extents_[rows]);
    shape.emplace_back(form_.fused_width);
    return cast(reshape(permute(stored, {0, 2, 1, 3}), shape), kFloat32);
  }

 private:
  const AttentionForm& form_;
  Shape batch_;
  Shape extents_;
  FlashArrays arrays_;
};

// The float32 that begins at column `first` of each row, where 16-bit columns hold its halves.
Variable float_column(const Variable& rows, int64_t first) {
  const auto column = [&](int64_t at) { return piece(rows, {.dim = 1, .start = at, .length = 1}); };
  if (rows.dtype() == kFloat32) return column(first);
  const auto half = [&](int64_t at) { return cast(Variable(trace::bitcast(column(at).value, kInt16)), kInt32); };
  const Variable bits = (half(first + 1) * (1 << 16)) + (half(first) & ad::constant(kInt32, UINT16_MAX));
  return Variable(trace::bitcast(bits.value, kFloat32));
}

}  // namespace

bool suits_flash_attention(const AttentionArguments& arguments, const jit::Target& target) {
  if (!target.is_cuda() || !target.uses(jit::Pass::kernels) || arguments.query.dtype() != kFloat32 ||
      arguments.mask.grad_node)
    return false;
  const Shape& query = arguments.query.shape();
  const int64_t width = query.back().constant();
  const int64_t queries = query[query.size() - 2].constant();
  const int64_t keys = arguments.key.shape()[query.size() - 2].constant();
  const bool fits = width > 0 && width % kTileRows == 0 && arguments.value.shape().back() == width &&
                    width * elementSize(arguments.dtype) <= jit::tuning::kWidestFusedHeadBytes &&
                    std::min(queries, keys) > 0 && std::max(queries, keys) <= INT32_MAX / 2;
  return fits && (queries >= jit::tuning::kFewestFusedQueries || keys <= jit::tuning::kMostKeysForFewQueries) &&
         kernels::cuda::has_tensor_core_instructions(target.options.device);
}

Variables flash_attention(const Attention& op, const Call& call) {
  if (!op.form().is_fused) return {};
  std::vector<trace::Value> operands;
  for (const Variable& each : call.operands) operands.push_back(each.value);
  const ValueTypes types = op.shape_rule(ShapeRule(operands));
  const FlashLowering lowering(op.form(), call, types[0].shape);
  const int64_t in_float = elementSize(kFloat32) / elementSize(op.form().fused_dtype);
  const trace::Range tail{
      .dim = 0, .start = lowering.elements_along(kQueryDim), .length = lowering.queries() * 2 * in_float};
  const Variable results = lowering.run(AttentionPass::forward, tail.start + tail.length);
  const Variable statistics = reshape(piece(results, tail), {lowering.queries(), 2 * in_float});
  return {lowering.sequences_in(results, 0, kQueryDim, call[0].rank()),
          reshape(float_column(statistics, 0), types[1].shape),
          reshape(float_column(statistics, in_float), types[2].shape)};
}

Variables flash_attention(const AttentionBackward& op, const Call& call) {
  if (!op.form().is_fused) return {};
  const auto saved = [&](AttentionBackward::Saved which) { return call[op.form().forward_operands() + which]; };
  const Variable gradient = saved(AttentionBackward::kGradient);
  const int rank = gradient.rank();
  FlashLowering lowering(op.form(), call, gradient.shape());
  lowering.set(kGradient, cast(gradient, op.form().fused_dtype));
  lowering.set(kShift, saved(AttentionBackward::kShift));
  lowering.set(kFactor, saved(AttentionBackward::kFactor));
  lowering.set(kDelta,
               reduce(ScalarOp::add, gradient * saved(AttentionBackward::kResult), trace::only_dim(rank - 1), true));
  const Size key_elements = lowering.elements_along(kKeyDim);
  const Variable of_queries = lowering.run(AttentionPass::query_gradient, lowering.elements_along(kQueryDim));
  const Variable of_keys = lowering.run(AttentionPass::key_gradients, key_elements * 2);
  return {sum_to(lowering.sequences_in(of_queries, 0, kQueryDim, rank), call[kQueries].shape()),
          sum_to(lowering.sequences_in(of_keys, 0, kKeyDim, rank), call[kKeys].shape()),
          sum_to(lowering.sequences_in(of_keys, key_elements, kKeyDim, rank), call[kValues].shape())};
}

}  // namespace weft::ops
