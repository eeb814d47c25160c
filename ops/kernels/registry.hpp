// The kernels that a target can run in place of an op's decomposition.
#pragma once

#include "ops/attention_operator.hpp"
#include "ops/convolution_operators.hpp"
#include "ops/scatter_operator.hpp"

namespace weft::ops {

// The results of the first kernel that takes this call, or none.
Variables lower_to_kernel(const Operator& op, const Call& call);

// Whether flash_attention() will take this attention. It changes what is saved, so it is asked while recording.
bool suits_flash_attention(const AttentionArguments& arguments, const jit::Target& target);

// Each records the call's results, or returns none if the call or the target does not suit it.
Variables flash_attention(const Attention& op, const Call& call);
Variables flash_attention(const AttentionBackward& op, const Call& call);
Variables cudnn_convolution(const Convolution& op, const Call& call);
Variables cudnn_convolution(const TransposedConvolution& op, const Call& call);
Variables cudnn_convolution(const FilterGradient& op, const Call& call);
Variables depthwise_convolution(const Convolution& op, const Call& call);
Variables depthwise_convolution(const FilterGradient& op, const Call& call);
Variables pointwise_convolution(const Convolution& op, const Call& call);
Variables pointwise_convolution(const TransposedConvolution& op, const Call& call);
Variables pointwise_convolution(const FilterGradient& op, const Call& call);
Variables blockwise_convolution(const Convolution& op, const Call& call);
Variables blockwise_convolution(const TransposedConvolution& op, const Call& call);
Variables blockwise_convolution(const FilterGradient& op, const Call& call);
Variables implicit_gemm(const Convolution& op, const Call& call);
Variables implicit_gemm(const FilterGradient& op, const Call& call);
Variables scatter_in_place(const Scatter& op, const Call& call);

}  // namespace weft::ops
