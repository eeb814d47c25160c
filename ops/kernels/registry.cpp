#include "ops/kernels/registry.hpp"

#include <array>

namespace weft::ops {
namespace {

template <class Op, Variables (*kLower)(const Op&, const Call&)>
Variables offer(const Operator& op, const Call& call) {
  const auto* const own = dynamic_cast<const Op*>(&op);
  return own != nullptr ? kLower(*own, call) : Variables();
}

// In order of preference.
constexpr std::array kKernels{
    offer<Attention, flash_attention>,
    offer<AttentionBackward, flash_attention>,
    offer<Convolution, cudnn_convolution>,
    offer<TransposedConvolution, cudnn_convolution>,
    offer<FilterGradient, cudnn_convolution>,
    offer<Convolution, depthwise_convolution>,
    offer<FilterGradient, depthwise_convolution>,
    offer<Convolution, pointwise_convolution>,
    offer<TransposedConvolution, pointwise_convolution>,
    offer<FilterGradient, pointwise_convolution>,
    offer<Convolution, blockwise_convolution>,
    offer<TransposedConvolution, blockwise_convolution>,
    offer<FilterGradient, blockwise_convolution>,
    offer<Convolution, implicit_gemm>,
    offer<FilterGradient, implicit_gemm>,
    offer<Scatter, scatter_in_place>,
};

}  // namespace

// Reference mode turns the pass off, so every kernel has the decomposition as its oracle.
Variables lower_to_kernel(const Operator& op, const Call& call) {
  if (!call.target().uses(jit::Pass::kernels)) return {};
  for (const auto lower : kKernels) {
    if (Variables results = lower(op, call); !results.empty()) return results;
  }
  return {};
}

}  // namespace weft::ops
