// Depthwise convolution on the CPU. Each channel has a filter of its own, so vectors need no shuffle: the kernel keeps
// a tile of sums in registers, and adds one product to each for every element of the window. Vectors lie along the
// channels, or along a row if the images are stored channels first.
// The images' gradient is made of depthwise convolutions too, one for each phase of the stride, so it also comes here.
#include <cstring>
#include <utility>
#include <vector>

#include "jit/schedule/library_kernel.hpp"
#include "kernels/matmul_narrow.hpp"
#include "kernels/memory.hpp"
#include "kernels/vectorised.hpp"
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

template <class T, int kLanes>
struct Tiles {
  using Vector = typename kernels::Vectors<T, kLanes>::Vector;
  using Unaligned = typename kernels::Vectors<T, kLanes>::Unaligned;

  // Adds one row of the window to each of kSums sums.
  template <int kSums>
  [[gnu::always_inline]] static void add_row(const Correlation& work, const T* weights, const T* images,
                                             const int64_t* offsets, Vector* sums) {
    for (int64_t x = 0; x < work.inner.count; ++x) {
      const T* const at = weights + (x * work.inner.weight_stride);
      const Vector weight = work.shares_weight ? *at - Vector{} : *reinterpret_cast<const Unaligned*>(at);
#pragma GCC unroll 16
      for (int j = 0; j < kSums; ++j)
        sums[j] += weight * *reinterpret_cast<const Unaligned*>(images + (x * work.inner.image_stride) + offsets[j]);
    }
  }

  // The same if the work slides, and kSlide is inner.count. Each pixel is then loaded once for all its sums.
  template <int kSums, int kSlide>
  [[gnu::always_inline]] static void slide_row(const Correlation& work, const T* weights, const T* pixels,
                                               Vector* sums) {
    Vector row[kSlide];  // NOLINT(*-avoid-c-arrays): a template argument would lose the vector attribute.
#pragma GCC unroll 16
    for (int x = 0; x < kSlide; ++x) {
      const T* const at = weights + (x * work.inner.weight_stride);
      row[x] = work.shares_weight ? *at - Vector{} : *reinterpret_cast<const Unaligned*>(at);
    }
#pragma GCC unroll 32
    for (int at = 0; at < kSums + kSlide - 1; ++at, pixels += work.inner.image_stride) {
      // Without volatile, GCC loads it again for each product.
      const Vector pixel = *reinterpret_cast<const volatile Unaligned*>(pixels);
#pragma GCC unroll 16
      for (int x = 0; x < kSlide; ++x) {
        if (at >= x && at - x < kSums) sums[at - x] += row[x] * pixel;
      }
    }
  }

  // kSlide is 0 unless the work slides.
  template <int kSums, int kSlide>
  [[gnu::always_inline]] static void correlate_tile(const Correlation& work, int64_t first, int64_t i) {
    const int64_t* const offsets = &work.offsets[first];
    const T* weights = reinterpret_cast<const T*>(work.weights) + (work.shares_weight ? 0 : i);
    const T* images = reinterpret_cast<const T*>(work.images) + i;
    Vector sums[kSums]{};  // NOLINT(*-avoid-c-arrays)
    for (int64_t y = 0; y < work.outer.count;
         ++y, weights += work.outer.weight_stride, images += work.outer.image_stride) {
      if constexpr (kSlide == 0) {
        add_row<kSums>(work, weights, images, offsets, sums);
      } else {
        slide_row<kSums, kSlide>(work, weights, images + offsets[0], sums);
      }
    }
    T* const result = reinterpret_cast<T*>(work.result) + (first * work.width) + i;
#pragma GCC unroll 16
    for (int j = 0; j < kSums; ++j) *reinterpret_cast<Unaligned*>(result + (j * work.width)) = sums[j];
  }
};

// The last tile along each dim overlaps the one before it, so none is partial.
template <class T, int kLanes, int kSums, int kSlide = 0>
[[gnu::always_inline]] inline void correlate_by_tiles(const Correlation& given) {
  const Correlation work = given;  // The stores cannot alias a copy, so its fields stay in registers.
  const int64_t count = std::ssize(work.offsets);
  for (int64_t first = 0; first < count; first += kSums) {
    for (int64_t i = 0; i < work.width; i += kLanes)
      Tiles<T, kLanes>::template correlate_tile<kSums, kSlide>(work, std::min(first, count - kSums),
                                                               std::min(i, work.width - kLanes));
  }
}

// Returns false if the work does not slide by a usual size of window, or if the last tile would repeat too much.
template <class T, int kLanes, int kSums>
[[gnu::always_inline]] inline bool slide(const Correlation& work) {
  const int64_t count = std::ssize(work.offsets);
  if (!work.slides || count < kSums || 4 * kernels::round_up(count, kSums) > 5 * count) return false;
  switch (work.inner.count) {
    case 3: correlate_by_tiles<T, kLanes, kSums, 3>(work); return true;
    case 5: correlate_by_tiles<T, kLanes, kSums, 5>(work); return true;
    case 7: correlate_by_tiles<T, kLanes, kSums, 7>(work); return true;
    default: return false;
  }
}

template <class T, int kLanes>
[[gnu::always_inline]] inline void correlate(const Correlation& work) {
  if constexpr (kLanes > 1) {
    if (work.width < kLanes) return correlate<T, kLanes / 2>(work);
  }
  const int64_t count = std::ssize(work.offsets);
  const int64_t even_tile = ceil_div(count, ceil_div(count, kTile));
  // AVX-512 has twice the registers.
  if constexpr (kLanes * sizeof(T) == 64) {
    if (slide<T, kLanes, 2 * kTile>(work)) return;
  }
  if constexpr (kLanes >= 4) {
    if (slide<T, kLanes, kTile>(work)) return;
  }
  if constexpr (kLanes * sizeof(T) >= 32) {
    if (count % 9 == 0) return correlate_by_tiles<T, kLanes, 9>(work);  // The gradient of a 3x3 filter.
  }
  if (even_tile > 5 && count >= kTile) return correlate_by_tiles<T, kLanes, kTile>(work);
  if (even_tile >= 5) return correlate_by_tiles<T, kLanes, 5>(work);
  count >= 4 ? correlate_by_tiles<T, kLanes, 4>(work) : correlate_by_tiles<T, kLanes, 1>(work);
}

template <class T>
void correlate_with(kernels::Isa isa, const Correlation& work) {
  kernels::run_vectorised(isa, [&]<class Code>(Code) { correlate<T, Code::kVectorBytes / sizeof(T)>(work); });
}

std::vector<int64_t> multiples(int64_t step, int64_t count) {
  std::vector<int64_t> list(count);
  for (int64_t j = 0; j < count; ++j) list[j] = j * step;
  return list;
}

// Its operands are the images, and either the filters or the outputs' gradient. With the latter, it gives partial sums
// of the filters' gradient. The extents are [Correlations, results of each, terms of each result].
class DepthwiseKernel : public jit::LibraryKernel {
 public:
  DepthwiseKernel(const ConvolutionGeometry& geometry, const Call& call, bool is_gradient)
      : down(geometry.axes[0]),
        across(geometry.axes[1]),
        images(call[0].shape()),
        height(down.count_in(images[1])),
        width(across.count_in(images[2])),
        channels(geometry.groups),
        window(down.window.size * across.window.size),
        bytes(elementSize(call[0].dtype())),
        is_gradient(is_gradient),
        dtypes{call[0].dtype(), call[0].dtype()},
        isa(call.target().options.isa),
        correlator(call[0].dtype() == kFloat32 ? correlate_with<float> : correlate_with<double>) {}

  std::string name() const override { return is_gradient ? "depthwise_filter_gradient" : "depthwise_convolution"; }
  Shape sizes() const override { return images; }
  double cycles_per_point(int64_t lanes) const override { return 1 / static_cast<double>(lanes); }
  int64_t flops_per_point() const override { return 2; }

  // Where each element of a window is, given the distances between neighbouring pixels.
  std::vector<int64_t> window_offsets(int64_t row_step, int64_t column_step) const {
    std::vector<int64_t> offsets;
    for (const int64_t y : multiples(down.window.dilation * row_step, down.window.size)) {
      for (const int64_t x : multiples(across.window.dilation * column_step, across.window.size))
        offsets.push_back(y + x);
    }
    return offsets;
  }

  // The filters are too small for their dtype to matter.
  template <class Kernel>
  std::shared_ptr<const LibraryKernel> copy_reading(const Kernel& kernel, size_t operand, ScalarType dtype) const {
    if (operand == 1 && !is_gradient) return nullptr;
    auto copy = std::make_shared<Kernel>(kernel);
    copy->dtypes.at(operand) = dtype;
    return copy;
  }

  bool is_narrow(size_t operand) const { return kernels::is_narrow_operand(dtypes.at(operand)); }
  int64_t widened_bytes(size_t operand, int64_t count) const {
    return is_narrow(operand) ? kernels::round_up(count * bytes, kernels::kAlignment) : 0;
  }

  // Some elements of an operand: where they lie, or else widened into `spare`.
  const std::byte* wide(const jit::KernelBlock& block, size_t operand, int64_t first, int64_t count,
                        std::byte* spare) const {
    std::byte* const stored = block.arrays[operand].data + (first * elementSize(dtypes.at(operand)));
    if (!is_narrow(operand)) return stored;
    kernels::widen_matrix(isa, dtypes.at(operand), {.data = stored, .column_stride = 1},
                          {reinterpret_cast<float*>(spare), 0, 1}, 1, count);
    return spare;
  }

  const Axis down;
  const Axis across;
  const Shape images;  // Unpadded, and with the channels last however they are stored.
  const Size height;   // These two are the outputs'.
  const Size width;
  const int64_t channels;
  const int64_t window;  // Its elements.
  const int64_t bytes;   // Of an element.
  const bool is_gradient;
  std::array<ScalarType, 2> dtypes;  // Of the operands.
  const kernels::Isa isa;
  void (*const correlator)(kernels::Isa, const Correlation&);
};

// Channels last. The images come padded, since the op before can write them so. A Correlation is one row of the
// outputs, or what a band of rows adds to the filters' gradient.
class ByRows final : public DepthwiseKernel {
 public:
  ByRows(const ConvolutionGeometry& geometry, const Call& call, bool is_gradient)
      : DepthwiseKernel(geometry, call, is_gradient),
        rows_in_cache_(ceil_div(call.target().convolution.pixels_in_partial_sum, positive_hint(width))),
        band_(is_gradient ? rows_in_cache_ : 1) {}

  Size bands() const { return images[0] * floor_div(height + band_ - 1, band_); }

  std::shared_ptr<const LibraryKernel> reading(size_t operand, ScalarType dtype) const override {
    return copy_reading(*this, operand, dtype);
  }
  int64_t scratch_bytes(std::span<const int64_t> symbols) const override {
    const int64_t rows = std::min(rows_in_cache_, value_at(height, symbols));
    const int64_t columns = value_at(width, symbols);
    return widened_bytes(0, pixels_under(rows, columns) * channels) + widened_bytes(1, rows * columns * channels);
  }

  void tile(jit::Kernel& kernel) const override {
    kernel.extents =
        is_gradient ? Shape{bands(), window * channels, width * band_} : Shape{bands(), width * channels, window};
    touch_whole(kernel.operands[0], 3,
                images[0] * down.window.extent_of(height) * across.window.extent_of(width) * channels);
    touch_whole(kernel.operands[1], 3, (is_gradient ? images[0] * height * width : window) * channels);
    kernel.operands[2].access.strides = {kernel.extents[1], 1, 0};
  }

  void run(const jit::KernelBlock& block) const override {
    const int64_t rows = value_at(height, block.symbols);
    const int64_t columns = value_at(width, block.symbols);
    const int64_t padded_rows = down.window.extent_of(rows).constant();
    const int64_t row_step = across.window.extent_of(columns).constant() * channels;
    const Window& along = across.window;
    const std::vector<int64_t> offsets =
        is_gradient ? window_offsets(row_step, channels) : multiples(along.stride * channels, columns);
    Correlation work{.weights = block.arrays[1].data,
                     .offsets = offsets,
                     .outer = {down.window.size, down.window.dilation * row_step, along.size * channels},
                     .inner = {along.size, along.dilation * channels, channels},
                     .width = channels,
                     .slides = !is_gradient && along.stride == along.dilation};
    const int64_t bands_in_image = ceil_div(rows, band_);
    // Neighbouring rows read the same pixels, so a run of them is widened at once.
    for (int64_t done = 0; done < block.extents[0];) {
      const int64_t image = (block.first_row + done) / bands_in_image;
      const int64_t row = (block.first_row + done) % bands_in_image * band_;
      const int64_t run = std::min({rows_in_cache_, rows - row, (block.extents[0] - done) * band_});
      const int64_t read = pixels_under(run, columns) * channels;
      const std::byte* const pixels =
          wide(block, 0, ((image * padded_rows) + (row * down.window.stride)) * row_step, read, block.scratch);
      if (is_gradient) {
        work.weights = wide(block, 1, ((image * rows) + row) * columns * channels, run * columns * channels,
                            block.scratch + widened_bytes(0, read));
        work.outer = {run, down.window.stride * row_step, columns * channels};
        work.inner = {columns, along.stride * channels, channels};
      }
      for (int64_t at = 0; at < run; at += band_, ++done) {
        work.images = pixels + (at * down.window.stride * row_step * bytes);
        work.result = block.arrays[2].data + (done * block.extents[1] * bytes);
        correlator(isa, work);
      }
    }
  }

 private:
  int64_t pixels_under(int64_t rows, int64_t columns) const {
    return (down.window.extent_of(rows) * across.window.extent_of(columns)).constant();
  }

  int64_t rows_in_cache_;
  int64_t band_;
};

// Channels first, with a stride of 1 along a row, and no negative padding. A Correlation is one channel of one image,
// which is padded here, into a buffer that stays in the L1 cache. The gradient has a partial sum for each column.
class ByPlanes final : public DepthwiseKernel {
 public:
  using DepthwiseKernel::DepthwiseKernel;

  std::shared_ptr<const LibraryKernel> reading(size_t operand, ScalarType dtype) const override {
    return copy_reading(*this, operand, dtype);
  }
  int64_t scratch_bytes(std::span<const int64_t> symbols) const override {
    return padded_bytes(symbols) +
           std::max(widened_bytes(0, value_at(images[1], symbols) * value_at(images[2], symbols)),
                    widened_bytes(1, value_at(height, symbols) * value_at(width, symbols)));
  }

  void tile(jit::Kernel& kernel) const override {
    const Size planes = images[0] * channels;
    kernel.extents = is_gradient ? Shape{planes, window * width, height} : Shape{planes, height * width, window};
    touch_whole(kernel.operands[0], 3, images[1] * images[2]);
    kernel.operands[0].access.strides[0] = images[1] * images[2];
    touch_whole(kernel.operands[1], 3, is_gradient ? height * width : window * channels);
    if (is_gradient) kernel.operands[1].access.strides[0] = height * width;
    kernel.operands[2].access.strides = {kernel.extents[1], 1, 0};
  }

  void run(const jit::KernelBlock& block) const override {
    const int64_t rows = value_at(height, block.symbols);
    const int64_t columns = value_at(width, block.symbols);
    const int64_t row_step = across.window.extent_of(columns).constant();
    const Window& along = down.window;
    const std::vector<int64_t> offsets =
        is_gradient ? window_offsets(row_step, 1) : multiples(along.stride * row_step, rows);
    std::byte* const padded = block.scratch;
    std::byte* const spare = std::fill_n(padded, padded_bytes(block.symbols), std::byte{0});
    Correlation work{.images = padded,
                     .offsets = offsets,
                     .outer = {across.window.size, across.window.dilation, 1},
                     .inner = {along.size, along.dilation * row_step, across.window.size},
                     .width = columns,
                     .shares_weight = !is_gradient,
                     .slides = !is_gradient && along.stride == along.dilation};
    if (is_gradient) {
      work.outer = {1, 0, 0};
      work.inner = {rows, along.stride * row_step, columns};
    }
    const int64_t given_rows = value_at(images[1], block.symbols);
    const int64_t given_columns = value_at(images[2], block.symbols);
    const int64_t plane = given_rows * given_columns;
    const int64_t stored_bytes = elementSize(dtypes[0]);
    for (int64_t done = 0; done < block.extents[0]; ++done) {
      const std::byte* const source = wide(block, 0, done * plane, plane, spare);
      for (int64_t row = 0; row < given_rows; ++row) {
        std::memcpy(padded + ((((down.before + row) * row_step) + across.before) * bytes),
                    source + (row * given_columns * bytes), given_columns * bytes);
        // The next plane arrives while this one is being convolved.
        const std::byte* const next =
            block.arrays[0].data + ((((done + 1) * plane) + (row * given_columns)) * stored_bytes);
        for (int64_t at = 0; at < given_columns * stored_bytes; at += kernels::kCacheLine)
          __builtin_prefetch(next + at);
      }
      work.weights = is_gradient ? wide(block, 1, done * rows * columns, rows * columns, spare)
                                 : wide(block, 1, (block.first_row + done) % channels * window, window, spare);
      work.result = block.arrays[2].data + (done * block.extents[1] * bytes);
      correlator(isa, work);
    }
  }

 private:
  int64_t padded_bytes(std::span<const int64_t> symbols) const {
    const Size pixels =
        down.window.extent_of(value_at(height, symbols)) * across.window.extent_of(value_at(width, symbols));
    return kernels::round_up(pixels.constant() * bytes, kernels::kAlignment);
  }
};

bool suits_depthwise_kernel(const ConvolutionGeometry& geometry, const Call& call) {
  const bool is_depthwise = geometry.groups > 1 && geometry.in_channels == 1 && geometry.out_channels == 1;
  return is_depthwise && !geometry.is_pointwise() && !call.target().is_cuda() && isFloatingType(call[0].dtype()) &&
         call[0].shape()[0] != 0;
}

// Whether to convolve images that are stored channels first as they are, rather than transpose them.
bool suits_planes(const ConvolutionGeometry& geometry, const Call& call) {
  const Axis& across = geometry.axes[1];
  const bool fills_vectors =
      size_hint(across.count_in(call[0].shape()[2])) >= std::min(call.target().lanes, geometry.groups);
  const auto cuts = [](const Axis& axis) { return axis.before < 0 || axis.after < 0; };
  return geometry.is_stored_channels_first && across.window.stride == 1 && fills_vectors &&
         std::ranges::none_of(geometry.axes, cuts);
}

Variable run_kernel(std::shared_ptr<DepthwiseKernel> kernel, const Variable& images, const Variable& other,
                    Shape shape) {
  return Variable(trace::call_node(trace::Primitive::library, std::move(kernel), {images.value, other.value},
                                   {.dtype = images.dtype(), .shape = std::move(shape)}));
}

Variable channels_first(const Variable& images) { return permute(images, {0, 3, 1, 2}); }

}  // namespace

Variables depthwise_convolution(const Convolution& op, const Call& call) {
  const ConvolutionGeometry& geometry = op.geometry();
  if (!suits_depthwise_kernel(geometry, call)) return {};
  const Shape& images = call[0].shape();
  const Size height = geometry.axes[0].count_in(images[1]);
  const Size width = geometry.axes[1].count_in(images[2]);
  if (!suits_planes(geometry, call))
    return {run_kernel(std::make_shared<ByRows>(geometry, call, false), geometry.padded(call[0]), call[1],
                       {images[0], height, width, geometry.groups})};
  const Variable planes = run_kernel(std::make_shared<ByPlanes>(geometry, call, false), channels_first(call[0]),
                                     permute(call[1], {3, 2, 0, 1}), {images[0], geometry.groups, height, width});
  return {permute(planes, {0, 2, 3, 1})};
}

// The partial sums are added up by an ordinary reduction, which runs on each block of them while that is in cache.
Variables depthwise_convolution(const FilterGradient& op, const Call& call) {
  const ConvolutionGeometry& geometry = op.geometry();
  if (!suits_depthwise_kernel(geometry, call)) return {};
  const Shape filters = geometry.filters_shape();
  if (!suits_planes(geometry, call)) {
    const auto kernel = std::make_shared<ByRows>(geometry, call, true);
    const Variable sums =
        run_kernel(kernel, geometry.padded(call[0]), call[1], {kernel->bands(), trace::numel(filters)});
    return {reshape(reduce(ScalarOp::add, sums, trace::only_dim(0), false), filters)};
  }
  const Shape& outputs = call[1].shape();
  const Variable sums =
      run_kernel(std::make_shared<ByPlanes>(geometry, call, true), channels_first(call[0]), channels_first(call[1]),
                 {outputs[0], geometry.groups, 1, filters[0], filters[1], outputs[2]});
  return {permute(reduce(ScalarOp::add, sums, trace::only_dim(0) | trace::only_dim(5), false), {2, 3, 1, 0})};
}

}  // namespace weft::ops
