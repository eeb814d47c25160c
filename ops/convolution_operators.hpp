// Convolution and its two gradients, with the channels last. Each one's VJP is the other two.
//   images   [batch, height, width, groups * in_channels]
//   filters  [kernel height, kernel width, in_channels, groups * out_channels]
//   outputs  [batch, windows down, windows across, groups * out_channels]
#pragma once

#include <functional>

#include "ops/windows.hpp"

namespace weft::ops {

struct ConvolutionGeometry {
  Axes axes;
  int64_t groups = 1;
  int64_t in_channels = 1;  // These two are of one group.
  int64_t out_channels = 1;
  // A hint for choosing a kernel: the input was in memory already, so the compiler cannot choose its layout.
  bool is_stored_channels_first = false;

  Shape filters_shape() const { return {axes[0].window.size, axes[1].window.size, in_channels, groups * out_channels}; }
  // Whether this is a 1×1 convolution with stride 1.
  bool is_pointwise() const;
  // Whether it is faster as pointwise products and sums than as a matmul for each group.
  bool has_narrow_groups(const jit::Target& target) const;

  Variable padded(const Variable& images) const;
  // [batch, windows down, windows across, kernel height, kernel width, channels]: a view of the padded images.
  Variable im2col(const Variable& images) const;

  // Multiplies an im2col view by a matrix. The view's first three dims are its rows, or its columns if `is_transposed`.
  using Multiply = std::function<Variable(const Variable& patches, bool is_transposed, const Variable& matrix)>;
  // The convolution, and the filters' gradient, as one matmul for each group.
  Variable outputs_by(const Multiply& multiply, const Variable& images, const Variable& filters) const;
  Variable filters_by(const Multiply& multiply, const Variable& images, const Variable& gradient) const;
};

class ConvolutionOperator : public Operator {
 public:
  explicit ConvolutionOperator(const ConvolutionGeometry& geometry) : geometry_(geometry) {}

  const ConvolutionGeometry& geometry() const { return geometry_; }
  Attributes attributes() const override;
  bool prefers_channels_last() const override { return true; }

 private:
  ConvolutionGeometry geometry_;
};

// (images, filters) to outputs.
class Convolution final : public ConvolutionOperator {
 public:
  using ConvolutionOperator::ConvolutionOperator;
  std::string name() const override { return "convolution"; }
  ValueTypes shape_rule(const ShapeRule& rule) const override;
  Variables decompose(const Call& call) const override;
  ad::Gradients vjp(const ad::VjpContext& context) const override;
};

// (outputs, filters) to images.
class TransposedConvolution final : public ConvolutionOperator {
 public:
  using ConvolutionOperator::ConvolutionOperator;
  std::string name() const override { return "transposed_convolution"; }
  ValueTypes shape_rule(const ShapeRule& rule) const override;
  Variables decompose(const Call& call) const override;
  ad::Gradients vjp(const ad::VjpContext& context) const override;
};

// (images, outputs) to filters.
class FilterGradient final : public ConvolutionOperator {
 public:
  using ConvolutionOperator::ConvolutionOperator;
  std::string name() const override { return "convolution_filter_gradient"; }
  ValueTypes shape_rule(const ShapeRule& rule) const override;
  Variables decompose(const Call& call) const override;
  ad::Gradients vjp(const ad::VjpContext& context) const override;
};

}  // namespace weft::ops
