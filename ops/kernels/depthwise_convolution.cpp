// Depthwise convolution on the CPU. Each channel has a filter of its own, so vectors need no shuffle: the kernel keeps
// a tile of sums in registers, and adds one product to each for every element of the window. Vectors lie along the
// channels, or along a row if the images are stored channels first.
// The images' gradient is made of depthwise convolutions too, one for each phase of the stride, so it also comes here.
#include <cstring>
#include <utility>
#include <vector>

#include "jit/schedule/library_kernel.hpp"
#include "kernels/memory.hpp"
#include "ops/kernels/registry.hpp"

namespace weft::ops {
namespace {

using kernels::ceil_div;

// The sums in a tile. With a row of seven weights and one pixel, they fill AVX2's registers.
constexpr int kTile = 7;

// For each i < width and each j:
//   result[j][i] = the sum over y < outer.count and x < inner.count of
//                  weights[y * outer.weight_stride + x * inner.weight_stride + i] *
//                  images[offsets[j] + y * outer.image_stride + x * inner.image_stride + i]
// In a convolution, j numbers the outputs and (y, x) is in the window. In the filters' gradient it is the other way
// round.
struct Correlation {
  struct Dim {
    int64_t count = 0;
    int64_t image_stride = 0;
    int64_t weight_stride = 0;
  };

  const std::byte* weights = nullptr;
  const std::byte* images = nullptr;
  std::byte* result = nullptr;
  std::span<const int64_t> offsets;
  Dim outer;
  Dim inner;
  int64_t width = 0;
  bool shares_weight = false;  // Every i takes the weight at i = 0.
  bool slides = false;         // offsets[j] is j * inner.image_stride, so neighbouring sums read the same pixels.
};

// If `kSlide` is not 0, it is inner.count, and the work slides. Each pixel is then loaded once for all its sums.
template <class T, int kLanes, int kSums, int kSlide>
[[gnu::always_inline]] inline void correlate_tile(const Correlation& work, int64_t first, int64_t i) {
  using Vector [[gnu::vector_size(kLanes * sizeof(T))]] = T;
  using Unaligned [[gnu::vector_size(kLanes * sizeof(T)), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  const int64_t* const offsets = &work.offsets[first];
  const auto [columns, pixel_step, weight_step] = work.inner;
  const T* weights = reinterpret_cast<const T*>(work.weights) + (work.shares_weight ? 0 : i);
  const T* images = reinterpret_cast<const T*>(work.images) + i;
  Vector sums[kSums]{};  // NOLINT(*-avoid-c-arrays): a template argument would lose the vector attribute.
  for (int64_t y = 0; y < work.outer.count;
       ++y, weights += work.outer.weight_stride, images += work.outer.image_stride) {
    if constexpr (kSlide == 0) {
      for (int64_t x = 0; x < columns; ++x) {
        const T* const at = weights + (x * weight_step);
        const Vector weight = work.shares_weight ? *at - Vector{} : *reinterpret_cast<const Unaligned*>(at);
#pragma GCC unroll 8
        for (int j = 0; j < kSums; ++j)
          sums[j] += weight * *reinterpret_cast<const Unaligned*>(images + (x * pixel_step) + offsets[j]);
      }
    } else {
      Vector row[kSlide];  // NOLINT(*-avoid-c-arrays)
#pragma GCC unroll 8
      for (int x = 0; x < kSlide; ++x) {
        const T* const at = weights + (x * weight_step);
        row[x] = work.shares_weight ? *at - Vector{} : *reinterpret_cast<const Unaligned*>(at);
      }
      const T* next = images + offsets[0];
#pragma GCC unroll 16
      for (int at = 0; at < kSums + kSlide - 1; ++at, next += pixel_step) {
        const Vector pixel = *reinterpret_cast<const Unaligned*>(next);
#pragma GCC unroll 8
        for (int x = 0; x < kSlide; ++x) {
          if (at >= x && at - x < kSums) sums[at - x] += row[x] * pixel;
        }
      }
    }
  }
  T* const result = reinterpret_cast<T*>(work.result) + (first * work.width) + i;
#pragma GCC unroll 8
  for (int j = 0; j < kSums; ++j) *reinterpret_cast<Unaligned*>(result + (j * work.width)) = sums[j];
}

// The last tile along each dim overlaps the one before it, so none is partial.
template <class T, int kLanes, int kSums, int kSlide = 0>
[[gnu::always_inline]] inline void correlate_by_tiles(const Correlation& given) {
  const Correlation work = given;  // The stores cannot alias a copy, so its fields stay in registers.
  const int64_t count = std::ssize(work.offsets);
  for (int64_t first = 0; first < count; first += kSums) {
    for (int64_t i = 0; i < work.width; i += kLanes)
      correlate_tile<T, kLanes, kSums, kSlide>(work, std::min(first, count - kSums), std::min(i, work.width - kLanes));
  }
}

template <class T, int kLanes>
[[gnu::always_inline]] inline void correlate(const Correlation& work) {
  if constexpr (kLanes > 1) {
    if (work.width < kLanes) return correlate<T, kLanes / 2>(work);
  }
  const int64_t count = std::ssize(work.offsets);
  const int64_t even_tile = ceil_div(count, ceil_div(count, kTile));
  if constexpr (kLanes >= 4) {
    const int64_t slide = work.slides && even_tile > kTile - 2 && count >= kTile ? work.inner.count : 0;
    if (slide == 3) return correlate_by_tiles<T, kLanes, kTile, 3>(work);
    if (slide == 5) return correlate_by_tiles<T, kLanes, kTile, 5>(work);
    if (slide == 7) return correlate_by_tiles<T, kLanes, kTile, 7>(work);
  }
  if (even_tile > 5 && count >= kTile) return correlate_by_tiles<T, kLanes, kTile>(work);
  if (even_tile >= 5) return correlate_by_tiles<T, kLanes, 5>(work);
  count >= 4 ? correlate_by_tiles<T, kLanes, 4>(work) : correlate_by_tiles<T, kLanes, 1>(work);
}

using Correlator = void (*)(const Correlation&);

template <class T>
Correlator correlator_for([[maybe_unused]] kernels::Isa isa) {
#if defined(__x86_64__)
  struct Code {
    [[gnu::target("avx2,fma")]] static void avx2(const Correlation& work) { correlate<T, 32 / sizeof(T)>(work); }
    [[gnu::target("avx512f,avx512vl,fma")]] static void avx512(const Correlation& work) {
      correlate<T, 64 / sizeof(T)>(work);
    }
  };
  if (isa == kernels::Isa::avx512) return Code::avx512;
  if (isa == kernels::Isa::avx2) return Code::avx2;
#endif
  return [](const Correlation& work) { correlate<T, 16 / sizeof(T)>(work); };
}

// Its first operand is the padded images. Its extents are its Correlations, the results of each, and the terms of each
// result.
class DepthwiseKernel : public jit::LibraryKernel {
 public:
  DepthwiseKernel(const ConvolutionGeometry& geometry, const Variable& padded, const jit::Target& target)
      : down(geometry.axes[0].window),
        across(geometry.axes[1].window),
        images(padded.shape()),
        height(down.count_in(images[1])),
        width(across.count_in(images[2])),
        channels(geometry.groups),
        bytes(elementSize(padded.dtype())),
        correlator(padded.dtype() == kFloat32 ? correlator_for<float>(target.options.isa)
                                              : correlator_for<double>(target.options.isa)) {}

  std::string name() const override { return "depthwise_convolution"; }
  Shape sizes() const override { return images; }
  double cycles_per_point(int64_t lanes) const override { return 1 / static_cast<double>(lanes); }
  int64_t flops_per_point() const override { return 2; }

  const Window down;
  const Window across;
  const Shape images;  // With the channels last, however they are stored.
  const Size height;   // These two are the outputs'.
  const Size width;
  const int64_t channels;
  const int64_t bytes;  // Of an element.
  const Correlator correlator;

 protected:
  // `images_step` is 0 if a Correlation may read any of them.
  void tile_as(jit::Stage& stage, const Shape& extents, const Size& images_step, const Size& other_elements) const {
    stage.extents = extents;
    touch_whole(stage.operands[0], 3, images_step == 0 ? trace::numel(images) : images_step);
    stage.operands[0].access.strides[0] = images_step;
    touch_whole(stage.operands[1], 3, other_elements);
    stage.operands[2].access.strides = {extents[1], 1, 0};
  }

  static std::vector<int64_t> multiples(int64_t step, int64_t count) {
    std::vector<int64_t> list(count);
    for (int64_t j = 0; j < count; ++j) list[j] = j * step;
    return list;
  }
};

// (images, filters), channels last. A Correlation is one row of the outputs.
class ByRows final : public DepthwiseKernel {
 public:
  using DepthwiseKernel::DepthwiseKernel;

  void tile(jit::Stage& stage) const override {
    tile_as(stage, {images[0] * height, width * channels, down.size * across.size}, 0,
            down.size * across.size * channels);
  }

  void run(const jit::KernelBlock& block) const override {
    const int64_t rows = value_at(height, block.symbols);
    const int64_t padded_rows = value_at(images[1], block.symbols);
    const int64_t image_row = value_at(images[2], block.symbols) * channels;
    const std::vector<int64_t> offsets = multiples(across.stride * channels, block.extents[1] / channels);
    Correlation work{.weights = block.arrays[1].data,
                     .offsets = offsets,
                     .outer = {down.size, down.dilation * image_row, across.size * channels},
                     .inner = {across.size, across.dilation * channels, channels},
                     .width = channels,
                     .slides = across.stride == across.dilation};
    for (int64_t done = 0, row = block.first_row; done < block.extents[0]; ++done, ++row) {
      work.images =
          block.arrays[0].data + (((row / rows * padded_rows) + (row % rows * down.stride)) * image_row * bytes);
      work.result = block.arrays[2].data + (done * block.extents[1] * bytes);
      correlator(work);
    }
  }
};

// (images, filters), channels first, with a stride of 1 along a row. A Correlation is one channel of one image, so
// padding it, convolving it and adding its bias all happen while it is in cache.
class ByPlanes final : public DepthwiseKernel {
 public:
  using DepthwiseKernel::DepthwiseKernel;

  void tile(jit::Stage& stage) const override {
    tile_as(stage, {images[0] * channels, height * width, down.size * across.size}, images[1] * images[2],
            down.size * across.size * channels);
  }

  void run(const jit::KernelBlock& block) const override {
    const int64_t image_row = value_at(images[2], block.symbols);
    const std::vector<int64_t> offsets = multiples(down.stride * image_row, value_at(height, block.symbols));
    Correlation work{.offsets = offsets,
                     .outer = {across.size, across.dilation, 1},
                     .inner = {down.size, down.dilation * image_row, across.size},
                     .width = value_at(width, block.symbols),
                     .shares_weight = true,
                     .slides = down.stride == down.dilation};
    for (int64_t done = 0; done < block.extents[0]; ++done) {
      work.images = block.arrays[0].data + (done * block.arrays[0].strides[0] * bytes);
      work.weights = block.arrays[1].data + ((block.first_row + done) % channels * block.extents[2] * bytes);
      work.result = block.arrays[2].data + (done * block.extents[1] * bytes);
      correlator(work);
    }
  }
};

// (images, the outputs' gradient), channels last. A Correlation is what one band of rows adds to the filters' gradient.
class GradientByBands final : public DepthwiseKernel {
 public:
  GradientByBands(const ConvolutionGeometry& geometry, const Variable& padded, const jit::Target& target)
      : DepthwiseKernel(geometry, padded, target),
        band_(ceil_div(target.convolution.pixels_in_partial_sum, std::max<int64_t>(typical(width), 1))) {}

  std::string name() const override { return "depthwise_filter_gradient"; }
  Shape result_shape() const {
    return {images[0] * floor_div(height + band_ - 1, band_), down.size * across.size * channels};
  }

  void tile(jit::Stage& stage) const override {
    tile_as(stage, {result_shape()[0], result_shape()[1], width * band_}, 0, images[0] * height * width * channels);
  }

  void run(const jit::KernelBlock& block) const override {
    const int64_t rows = value_at(height, block.symbols);
    const int64_t columns = value_at(width, block.symbols);
    const int64_t padded_rows = value_at(images[1], block.symbols);
    const int64_t image_row = value_at(images[2], block.symbols) * channels;
    std::vector<int64_t> offsets;
    for (const int64_t y : multiples(down.dilation * image_row, down.size)) {
      for (const int64_t x : multiples(across.dilation * channels, across.size)) offsets.push_back(y + x);
    }
    Correlation work{.offsets = offsets,
                     .outer = {0, down.stride * image_row, columns * channels},
                     .inner = {columns, across.stride * channels, channels},
                     .width = channels};
    const int64_t bands = ceil_div(rows, band_);
    for (int64_t done = 0; done < block.extents[0]; ++done) {
      const int64_t image = (block.first_row + done) / bands;
      const int64_t row = (block.first_row + done) % bands * band_;
      work.outer.count = std::min(band_, rows - row);
      work.images = block.arrays[0].data + (((image * padded_rows) + (row * down.stride)) * image_row * bytes);
      work.weights = block.arrays[1].data + (((image * rows) + row) * columns * channels * bytes);
      work.result = block.arrays[2].data + (done * block.extents[1] * bytes);
      correlator(work);
    }
  }

 private:
  int64_t band_;
};

bool suits_depthwise_kernel(const ConvolutionGeometry& geometry, const Call& call) {
  const bool is_depthwise = geometry.groups > 1 && geometry.inputs == 1 && geometry.outputs == 1;
  return is_depthwise && !geometry.is_pointwise() && !call.target().is_cuda() && isFloatingType(call[0].dtype()) &&
         call[0].shape()[0] != 0;
}

Variable run_kernel(std::shared_ptr<DepthwiseKernel> kernel, const Variable& padded, const Variable& other,
                    Shape shape) {
  return Variable(trace::call_node(trace::Primitive::library, std::move(kernel), {padded.value, other.value},
                                   {.dtype = padded.dtype(), .shape = std::move(shape)}));
}

}  // namespace

Variables depthwise_convolution(const Convolution& op, const Call& call) {
  const ConvolutionGeometry& geometry = op.geometry();
  if (!suits_depthwise_kernel(geometry, call)) return {};
  const Variable padded = geometry.padded(call[0]);
  const Size& batch = padded.shape()[0];
  const auto by_planes = std::make_shared<ByPlanes>(geometry, padded, call.target());
  const Size& height = by_planes->height;
  const Size& width = by_planes->width;
  const bool fills_vectors = typical(width) >= std::min(call.target().lanes, geometry.groups);
  if (!geometry.is_stored_channels_first || geometry.axes[1].window.stride != 1 || !fills_vectors)
    return {run_kernel(std::make_shared<ByRows>(geometry, padded, call.target()), padded, call[1],
                       {batch, height, width, geometry.groups})};
  const Variable planes = run_kernel(by_planes, permute(padded, {0, 3, 1, 2}), permute(call[1], {3, 2, 0, 1}),
                                     {batch, geometry.groups, height, width});
  return {permute(planes, {0, 2, 3, 1})};
}

// The bands' sums are added up by an ordinary reduction, which runs on each block of them while that is in cache.
Variables depthwise_convolution(const FilterGradient& op, const Call& call) {
  if (!suits_depthwise_kernel(op.geometry(), call)) return {};
  const Variable padded = op.geometry().padded(call[0]);
  const auto kernel = std::make_shared<GradientByBands>(op.geometry(), padded, call.target());
  const Variable sums = run_kernel(kernel, padded, call[1], kernel->result_shape());
  return {reshape(reduce(ScalarOp::add, sums, trace::only_dim(0), false), op.geometry().filters_shape())};
}

}  // namespace weft::ops
