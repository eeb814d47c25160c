// A 1×1 convolution of images that are stored channels first, on the CPU. Each image is then a matrix of channels by
// pixels already, so the filters multiply it from the left, and nothing is transposed.
#include "ops/kernels/registry.hpp"

namespace weft::ops {
namespace {

// `some` is the images or the outputs. Vectors lie along its pixels, so those must not be few.
bool suits_planes(const ConvolutionGeometry& geometry, const Variable& some, const jit::Target& target) {
  const auto is_padded = [](const Axis& axis) { return axis.before != 0 || axis.after != 0; };
  return geometry.is_stored_channels_first && geometry.is_pointwise() && geometry.groups == 1 && !target.is_cuda() &&
         std::ranges::none_of(geometry.axes, is_padded) &&
         size_hint(some.shape()[1] * some.shape()[2]) >=
             std::max({geometry.in_channels, geometry.out_channels, 8 * target.lanes});
}

// [batch, channels, pixels].
Variable as_planes(const Variable& images) {
  const Shape& shape = images.shape();
  return reshape(permute(images, {0, 3, 1, 2}), {shape[0], shape[3], shape[1] * shape[2]});
}

// `matrix` is [new channels, old channels].
Variable mix_channels(const Variable& matrix, const Variable& images) {
  const Shape& shape = images.shape();
  const Size& channels = matrix.shape()[0];
  const Variable planes = matmul(expand(matrix, {shape[0], channels, shape[3]}), as_planes(images));
  return permute(reshape(planes, {shape[0], channels, shape[1], shape[2]}), {0, 2, 3, 1});
}

// [in_channels, out_channels].
Variable as_matrix(const Variable& filters) { return reshape(filters, {filters.shape()[2], filters.shape()[3]}); }

}  // namespace

Variables pointwise_convolution(const Convolution& op, const Call& call) {
  if (!suits_planes(op.geometry(), call[0], call.target())) return {};
  return {mix_channels(transpose_matrices(as_matrix(call[1])), call[0])};
}

Variables pointwise_convolution(const TransposedConvolution& op, const Call& call) {
  if (!suits_planes(op.geometry(), call[0], call.target())) return {};
  return {mix_channels(as_matrix(call[1]), call[0])};
}

Variables pointwise_convolution(const FilterGradient& op, const Call& call) {
  if (!suits_planes(op.geometry(), call[0], call.target())) return {};
  const Variable by_image = matmul(as_planes(call[1]), transpose_matrices(as_planes(call[0])));
  return {reshape(transpose_matrices(reduce(ScalarOp::add, by_image, trace::only_dim(0), false)),
                  op.geometry().filters_shape())};
}

}  // namespace weft::ops
