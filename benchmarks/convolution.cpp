// float32 convolutions with their channels last, and their two gradients, against oneDNN. oneDNN's filters, and their
// gradient, stay in the blocked order that it prefers. weft's time includes recording, padding and packing its own.
#include <dnnl.hpp>

#include "benchmarks/onednn.hpp"

namespace weft::benchmarks {
namespace {

using Format = dnnl::memory::format_tag;

enum class Part : uint8_t { forward, input_gradient, filter_gradient };

Tensor channels_last(const Tensor& maps) { return maps.permute({0, 2, 3, 1}); }
Tensor channels_first(const Tensor& maps) { return maps.permute({0, 3, 1, 2}); }

// Its tensors have PyTorch's dims.
struct Layer {
  explicit Layer(const benchmark::State& state) : stride(state.range(5)), padding(state.range(4) / 2) {
    const int64_t batch = state.range(0);
    const int64_t side = state.range(1);
    const int64_t kernel = state.range(4);
    const int64_t output_side = ((side + (2 * padding) - kernel) / stride) + 1;
    images = channels_first(randn({batch, side, side, state.range(2)}));
    filters = randn({state.range(3), state.range(2), kernel, kernel});
    gradient = channels_first(randn({batch, output_side, output_side, state.range(3)}));
    eval({images, filters, gradient});
  }

  // In the order that it lies in memory. The forward pass of a gradient is recorded, but never runs.
  Tensor record(Part part) const {
    const Tensor x = images.detach().requires_grad_(part == Part::input_gradient);
    const Tensor w = filters.detach().requires_grad_(part == Part::filter_gradient);
    const Tensor outputs = conv2d(x, w, {}, stride, padding);
    if (part == Part::forward) return channels_last(outputs).contiguous();
    const Tensor result = autograd::grad({outputs}, {x.requires_grad() ? x : w}, {gradient})[0];
    return part == Part::input_gradient ? channels_last(result).contiguous() : result;
  }

  double flops() const { return 2 * static_cast<double>(gradient.numel()) * static_cast<double>(filters[0].numel()); }

  int64_t stride;
  int64_t padding;
  Tensor images, filters, gradient;
};

class OneDnnLayer {
 public:
  OneDnnLayer(const Layer& layer, Part part)
      : part_(part),
        image_elements_(elements_of(channels_last(layer.images))),
        filter_elements_(elements_of(layer.filters)),
        output_elements_(elements_of(channels_last(layer.gradient))),
        plain_filters_(describe(layer.filters, Format::oihw), engine_, filter_elements_.data()) {
    const dnnl::memory images = owned_copy(describe(layer.images, Format::nhwc), image_elements_);
    const dnnl::memory outputs = owned_copy(describe(layer.gradient, Format::nhwc), output_elements_);
    filters_ = dnnl::memory(choose_primitive(layer, images.get_desc(), outputs.get_desc()), engine_);
    dnnl::reorder(plain_filters_, filters_).execute(stream_, plain_filters_, filters_);
    arguments_ = {{part == Part::input_gradient ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, images},
                  {part == Part::filter_gradient ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, filters_},
                  {part == Part::forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, outputs}};
  }

  void run() {
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

  std::span<const float> result() {
    run();
    if (part_ == Part::filter_gradient) {
      dnnl::reorder(filters_, plain_filters_).execute(stream_, filters_, plain_filters_);
      stream_.wait();
      return filter_elements_;
    }
    const dnnl::memory& maps = arguments_.at(part_ == Part::forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_SRC);
    return {static_cast<const float*>(maps.get_data_handle()), maps.get_desc().get_size() / sizeof(float)};
  }

 private:
  static dnnl::memory::desc describe(const Tensor& tensor, Format format) {
    return {tensor.sizes().vec(), dnnl::memory::data_type::f32, format};
  }

  // oneDNN aligns the memory that it allocates.
  dnnl::memory owned_copy(const dnnl::memory::desc& description, const std::vector<float>& elements) const {
    dnnl::memory memory(description, engine_);
    std::ranges::copy(elements, static_cast<float*>(memory.get_data_handle()));
    return memory;
  }

  // Returns the order that it wants the filters in.
  dnnl::memory::desc choose_primitive(const Layer& layer, const dnnl::memory::desc& images,
                                      const dnnl::memory::desc& outputs) {
    constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;
    const dnnl::memory::desc filters = describe(layer.filters, Format::any);
    const dnnl::memory::dims strides(2, layer.stride);
    const dnnl::memory::dims padding(2, layer.padding);
    const dnnl::convolution_forward::primitive_desc forward(
        {dnnl::prop_kind::forward_training, kDirect, images, filters, outputs, strides, padding, padding}, engine_);
    if (part_ == Part::forward) {
      primitive_ = dnnl::convolution_forward(forward);
      return forward.weights_desc();
    }
    if (part_ == Part::input_gradient) {
      const dnnl::convolution_backward_data::primitive_desc backward(
          {kDirect, images, filters, outputs, strides, padding, padding}, engine_, forward);
      primitive_ = dnnl::convolution_backward_data(backward);
      return backward.weights_desc();
    }
    const dnnl::convolution_backward_weights::primitive_desc backward(
        {kDirect, images, filters, outputs, strides, padding, padding}, engine_, forward);
    primitive_ = dnnl::convolution_backward_weights(backward);
    return backward.diff_weights_desc();
  }

  Part part_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<float> image_elements_, filter_elements_, output_elements_;
  dnnl::memory plain_filters_;
  dnnl::memory filters_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

void convolution(benchmark::State& state, Part part) {
  manual_seed(0);
  const BothOnThreads threads(state.range(6));
  const Layer layer(state);
  OneDnnLayer rival(layer, part);
  if (!agrees_with(layer.record(part), rival.result())) return state.SkipWithError("weft and oneDNN disagree");
  race_onednn(state, layer.flops(), [&] { eval({layer.record(part)}); }, [&] { rival.run(); });
}

void layers(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"batch", "side", "in", "out", "kernel", "stride", "threads"})->UseRealTime();
  const std::vector<std::vector<int64_t>> sizes{
      {32, 14, 64, 16, 3, 1},  {16, 28, 64, 64, 3, 1}, {16, 7, 256, 256, 3, 1}, {16, 28, 64, 128, 3, 2},
      {16, 28, 128, 32, 1, 1}, {32, 32, 3, 32, 5, 1},  {5, 31, 21, 37, 3, 1}};
  for (const int64_t threads : {1, 2}) {
    for (std::vector<int64_t> arguments : sizes) {
      arguments.push_back(threads);
      benchmark->Args(arguments);
    }
  }
}

BENCHMARK_CAPTURE(convolution, forward, Part::forward)->Apply(layers);
BENCHMARK_CAPTURE(convolution, input_gradient, Part::input_gradient)->Apply(layers);
BENCHMARK_CAPTURE(convolution, filter_gradient, Part::filter_gradient)->Apply(layers);

}  // namespace
}  // namespace weft::benchmarks
