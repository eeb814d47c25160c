// Convolution as an implicit GEMM, on the CPU. The matmul kernel reads the padded images through tables of offsets, so
// the im2col matrix is never stored.
#include "jit/schedule/library_kernel.hpp"
#include "kernels/matmul_indirect.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"
#include "ops/kernels/registry.hpp"

namespace weft::ops {
namespace {

bool suits_implicit_gemm(const ConvolutionGeometry& geometry, const Call& call) {
  const jit::Target& target = call.target();
  return !target.is_cuda() && target.uses(jit::Pass::windows) && isFloatingType(call[0].dtype()) &&
         !geometry.is_pointwise() && !geometry.has_narrow_groups(target);
}

Variable multiply_implicitly(const Variable& patches, bool is_transposed, const Variable& matrix) {
  return Variable(trace::indirect_matmul(patches.value, /*row_dims=*/3, is_transposed, matrix.value));
}

// The gradient of small filters is a short matrix and a very long sum, so it is cut along the sum (split-K): each
// thread adds rows of pixels to its own copy. That also lets it run on each block of the outputs' gradient as that is
// computed. Its operands are the padded images and that gradient. The extents are [rows, elements in a row, elements in
// a window].
class SplitFilterGradient final : public jit::LibraryKernel {
 public:
  SplitFilterGradient(const ConvolutionGeometry& geometry, const Variable& padded, const Call& call)
      : geometry_(geometry),
        padded_(padded.shape()),
        outputs_(call[1].shape()),
        isa_(call.target().options.isa),
        dtypes_{.a = padded.dtype(), .b = padded.dtype(), .c = padded.dtype()},
        multiplier_(&jit::multiplier_for(dtypes_.c, isa_)) {}

  std::string name() const override { return "implicit_gemm_filter_gradient"; }
  std::optional<Size> summed_elements() const override { return window() * geometry_.out_channels; }
  Shape sizes() const override { return {padded_[1], padded_[2], outputs_[0], outputs_[1], outputs_[2]}; }
  int64_t block_rows() const override { return kernels::ceil_div(kDepth, positive_hint(outputs_[2])); }
  double cycles_per_point(int64_t lanes) const override {
    const int64_t columns = geometry_.out_channels;
    return static_cast<double>(kernels::ceil_div(columns, lanes)) / static_cast<double>(2 * columns);
  }
  int64_t flops_per_point() const override { return 2; }

  std::shared_ptr<const LibraryKernel> reading(size_t operand, ScalarType dtype) const override {
    auto copy = std::make_shared<SplitFilterGradient>(*this);
    (operand == 0 ? copy->dtypes_.a : copy->dtypes_.b) = dtype;
    return copy;
  }

  void tile(jit::Kernel& kernel) const override {
    kernel.extents = {outputs_[0] * outputs_[1], outputs_[2] * geometry_.out_channels, window()};
    touch_whole(kernel.operands[0], 3, trace::numel(padded_));
    kernel.operands[1].access.strides = {kernel.extents[1], 1, 0};
    touch_whole(kernel.operands[2], 3, window() * geometry_.out_channels);
  }

  // A block may end after any number of pixels.
  int64_t scratch_bytes(std::span<const int64_t> symbols) const override {
    if (value_at(trace::numel(outputs_), symbols) <= 0) return 0;
    const kernels::ImplicitGemm gemm = gemm_at(symbols);
    int64_t most = 0;
    for (int64_t pixels = 1; pixels <= kDepth; ++pixels) most = std::max(most, gemm.scratch_bytes(matmul_of(pixels)));
    return most;
  }

  void run(const jit::KernelBlock& block) const override {
    const kernels::ImplicitGemm gemm = gemm_at(block.symbols);
    const int64_t width = value_at(outputs_[2], block.symbols);
    const int64_t pixels = block.extents[0] * width;
    const int64_t depth = kernels::even_block(pixels, kDepth, 1);
    for (int64_t done = 0; done < pixels; done += depth) {
      kernels::Matmul matmul = matmul_of(std::min(depth, pixels - done));
      matmul.a.data = block.arrays[0].data;
      matmul.b.data = block.arrays[1].data + (done * matmul.n * elementSize(dtypes_.b));
      matmul.c.data = block.arrays[2].data;
      gemm.multiply(matmul, 0, (block.first_row * width) + done, block.scratch);
    }
  }

 private:
  static constexpr int64_t kDepth = kernels::tuning::kMaxDepth;

  int64_t window() const {
    return geometry_.axes[0].window.size * geometry_.axes[1].window.size * geometry_.in_channels;
  }

  kernels::Matmul matmul_of(int64_t pixels) const {
    const kernels::Matrix rows{.row_stride = geometry_.out_channels, .column_stride = 1};
    return {.m = window(), .n = geometry_.out_channels, .k = pixels, .b = rows, .c = rows, .adds_to_c = true};
  }

  kernels::ImplicitGemm gemm_at(std::span<const int64_t> symbols) const {
    const Window& down = geometry_.axes[0].window;
    const Window& across = geometry_.axes[1].window;
    const trace::Ints pixels = trace::values_at(outputs_, symbols);
    const int64_t column = geometry_.in_channels;
    const int64_t row = value_at(padded_[2], symbols) * column;
    const std::array extents{pixels[0], pixels[1], pixels[2], down.size, across.size, column};
    const std::array<int64_t, 6> strides{value_at(padded_[1], symbols) * row,
                                         down.stride * row,
                                         across.stride * column,
                                         down.dilation * row,
                                         across.dilation * column,
                                         1};
    return {
        *multiplier_, isa_, dtypes_, {.extents = extents, .strides = strides, .pixel_dims = 3, .is_transposed = true}};
  }

  ConvolutionGeometry geometry_;
  Shape padded_;
  Shape outputs_;
  kernels::Isa isa_;
  kernels::MatmulDtypes dtypes_;
  const kernels::Multiplier* multiplier_;
};

// Each thread's copy of the result stays in the L2 cache.
bool suits_split(const ConvolutionGeometry& geometry, const Call& call) {
  const int64_t bytes = trace::numel(geometry.filters_shape()).constant() * elementSize(call[0].dtype());
  return geometry.groups == 1 && bytes <= call.target().matmul.most_fused_weight_bytes &&
         trace::numel(call[1].shape()) != 0;
}

}  // namespace

Variables implicit_gemm(const Convolution& op, const Call& call) {
  if (!suits_implicit_gemm(op.geometry(), call)) return {};
  return {op.geometry().outputs_by(multiply_implicitly, call[0], call[1])};
}

Variables implicit_gemm(const FilterGradient& op, const Call& call) {
  if (!suits_implicit_gemm(op.geometry(), call)) return {};
  const ConvolutionGeometry& geometry = op.geometry();
  if (!suits_split(geometry, call)) return {geometry.filters_by(multiply_implicitly, call[0], call[1])};
  // Cropping the end would take a copy, and the kernel can just as well leave it unread.
  const auto needs_padding = [](const Axis& axis) { return axis.before != 0 || axis.after > 0; };
  const Variable padded = std::ranges::any_of(geometry.axes, needs_padding) ? geometry.padded(call[0]) : call[0];
  return {Variable(
      trace::call_node(trace::Primitive::library, std::make_shared<SplitFilterGradient>(geometry, padded, call),
                       {padded.value, call[1].value}, {.dtype = padded.dtype(), .shape = geometry.filters_shape()}))};
}

}  // namespace weft::ops
