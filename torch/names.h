// Namespace `torch`. It lists libtorch's names one by one, and does not take in all of `weft`. So weft's own names,
// such as `Graph` and `Mode`, cannot clash with a program's, and `torch::nn` can be a namespace that a program reopens.
#pragma once

#include "weft/weft.hpp"

// NOLINTBEGIN(misc-unused-using-decls, misc-unused-alias-decls, google-build-using-namespace)
namespace torch {

// Types.
using weft::ArrayRef, weft::IntArrayRef, weft::OptionalArrayRef, weft::OptionalIntArrayRef, weft::ExpandingArray,
    weft::ExpandingArrayWithOptionalElem, weft::OrderedDict, weft::optional, weft::nullopt;
using weft::Dict, weft::List;
using weft::GradMode, weft::AutoGradMode, weft::NoGradGuard, weft::InferenceMode;
using weft::ScalarType, weft::Dtype, weft::Half, weft::BFloat16, weft::Device, weft::DeviceType, weft::DeviceIndex,
    weft::MemoryFormat, weft::Layout;
using weft::Tensor, weft::Storage, weft::TensorList, weft::TensorOptions, weft::TensorAccessor, weft::Scalar,
    weft::SymInt, weft::SymIntArrayRef, weft::IValue, weft::Generator, weft::Error, weft::Deleter,
    weft::DeprecatedTypeProperties;

using ITensorListRef = TensorList;

// Constants.
using weft::kBool, weft::kUInt8, weft::kByte, weft::kInt8, weft::kChar, weft::kInt16, weft::kShort, weft::kInt32,
    weft::kInt, weft::kInt64, weft::kLong, weft::kFloat16, weft::kHalf, weft::kBFloat16, weft::kFloat32, weft::kFloat,
    weft::kFloat64, weft::kDouble, weft::kComplexFloat, weft::kComplexDouble, weft::kUInt16, weft::kUInt32,
    weft::kUInt64, weft::kU8, weft::kI8, weft::kI16, weft::kI32, weft::kI64, weft::kF16, weft::kF32, weft::kF64;
using weft::kCPU, weft::kCUDA, weft::kMPS, weft::kStrided, weft::kSparse;
using weft::kNone, weft::kMean, weft::kSum, weft::kBatchMean, weft::kMax, weft::kFanIn, weft::kFanOut, weft::kLinear,
    weft::kSigmoid, weft::kTanh, weft::kReLU, weft::kLeakyReLU, weft::kGELU, weft::kSiLU, weft::kMish, weft::kConv1D,
    weft::kConv2D, weft::kConv3D, weft::kConvTranspose1D, weft::kConvTranspose2D, weft::kConvTranspose3D, weft::kValid,
    weft::kSame, weft::kZeros, weft::kConstant, weft::kReflect, weft::kReplicate, weft::kCircular, weft::kBorder,
    weft::kReflection, weft::kNearest, weft::kNearestExact, weft::kBilinear, weft::kTrilinear, weft::kBicubic,
    weft::kArea, weft::kLSTM, weft::kGRU, weft::kRNN_TANH, weft::kRNN_RELU;

// Functions that are not in the list of ops.
using weft::dtype, weft::device, weft::layout, weft::requires_grad, weft::str, weft::toString, weft::elementSize,
    weft::promoteTypes, weft::can_cast, weft::toRealValueType, weft::toComplexType, weft::isFloatingType,
    weft::isComplexType, weft::isIntegralType, weft::isDifferentiableType, weft::isSignedType,
    weft::isBarebonesUnsignedType, weft::scalarTypeToTypeMeta, weft::typeMetaToScalarType, weft::set_default_dtype,
    weft::get_default_dtype, weft::get_default_dtype_as_scalartype, weft::get_num_threads, weft::set_num_threads,
    weft::manual_seed, weft::save, weft::pickle_save, weft::pickle_load, weft::load;
using weft::lstm, weft::gru, weft::rnn_tanh, weft::rnn_relu, weft::lstm_cell, weft::gru_cell, weft::rnn_tanh_cell,
    weft::rnn_relu_cell, weft::nn::utils::rnn::pad_sequence;
using weft::scaled_dot_product_attention, weft::convolution, weft::conv1d, weft::conv2d, weft::conv3d,
    weft::conv_transpose1d, weft::conv_transpose2d, weft::conv_transpose3d, weft::layer_norm, weft::rms_norm,
    weft::group_norm, weft::batch_norm, weft::instance_norm, weft::max_pool1d, weft::max_pool2d, weft::max_pool3d,
    weft::avg_pool1d, weft::avg_pool2d, weft::avg_pool3d, weft::adaptive_avg_pool1d, weft::adaptive_avg_pool2d,
    weft::adaptive_avg_pool3d, weft::max_pool1d_with_indices, weft::max_pool2d_with_indices,
    weft::max_pool3d_with_indices, weft::adaptive_max_pool1d, weft::adaptive_max_pool2d, weft::adaptive_max_pool3d,
    weft::fractional_max_pool2d, weft::fractional_max_pool3d, weft::max_unpool2d, weft::max_unpool3d;
using weft::tensor, weft::from_blob, weft::empty, weft::empty_symint, weft::empty_like, weft::zeros_like,
    weft::ones_like, weft::detach, weft::equal, weft::allclose;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): the arguments are names.
#define WEFT_USING_function(name) using weft::name;
#define WEFT_USING_function_(name) using weft::name##_;
#define WEFT_USING_out(name) using weft::name##_out;
#define WEFT_USING_two_outs WEFT_USING_out
#define WEFT_USING_method(name)
#define WEFT_USING_method_(name)
#define WEFT_USING_partial_method_(name)
#define WEFT_USING_view_method_(name)
#define WEFT_OP(Result, name, forms, ...) WEFT_EACH_FORM(WEFT_USING_, forms, name)
#include "weft/ops/schema.hpp"
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

namespace autocast = weft::autocast;
namespace enumtype = weft::enumtype;
namespace indexing = weft::indexing;
namespace ivalue = weft::ivalue;
namespace Reduction = weft::Reduction;

namespace autograd {
using namespace weft::autograd;
}
namespace cuda {
using namespace weft::cuda;
}
namespace nn {
using namespace weft::nn;
}
namespace optim {
using namespace weft::optim;
}
namespace serialize {
using namespace weft::serialize;
}

// Its inner namespaces can be reopened too, so it lists its names as well.
namespace data {
using weft::data::BatchDataset, weft::data::Dataset, weft::data::Example, weft::data::TensorExample,
    weft::data::DataLoaderOptions, weft::data::FullDataLoaderOptions, weft::data::StatelessDataLoader,
    weft::data::Iterator, weft::data::WorkerException, weft::data::make_data_loader;
namespace example = weft::data::example;

namespace datasets {
using namespace weft::data::datasets;
}
namespace samplers {
using namespace weft::data::samplers;
}
namespace transforms {
using namespace weft::data::transforms;
}
}  // namespace data

}  // namespace torch
// NOLINTEND(misc-unused-using-decls, misc-unused-alias-decls, google-build-using-namespace)
