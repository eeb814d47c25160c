// The part of cuDNN 9's graph API that weft calls. tests/cuda/signatures.cpp checks it against cuDNN's header.
#pragma once

#include "kernels/cuda/api.hpp"

namespace weft::kernels::cuda {

using CudnnHandle = struct OpaqueCudnn*;

#define WEFT_CUDNN_FUNCTIONS(X)                                                       \
  X(create, cudnnCreate, Status(CudnnHandle*))                                        \
  X(error_string, cudnnGetErrorString, const char*(Status))                           \
  X(set_stream, cudnnSetStream, Status(CudnnHandle, StreamHandle))                    \
  X(create_descriptor, cudnnBackendCreateDescriptor, Status(int, void**))             \
  X(destroy_descriptor, cudnnBackendDestroyDescriptor, Status(void*))                 \
  X(set, cudnnBackendSetAttribute, Status(void*, int, int, int64_t, const void*))     \
  X(get, cudnnBackendGetAttribute, Status(void*, int, int, int64_t, int64_t*, void*)) \
  X(finalize, cudnnBackendFinalize, Status(void*))                                    \
  X(execute, cudnnBackendExecute, Status(CudnnHandle, void*, void*))

struct Cudnn {
  WEFT_CUDNN_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

// Each row is X(weft's name, cuDNN's name without its prefix, the value).
#define WEFT_CUDNN_CONSTANTS(X)                                                    \
  X(kConvolution, BACKEND_CONVOLUTION_DESCRIPTOR, 1)                               \
  X(kEngine, BACKEND_ENGINE_DESCRIPTOR, 2)                                         \
  X(kEngineConfig, BACKEND_ENGINECFG_DESCRIPTOR, 3)                                \
  X(kHeuristics, BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                                 \
  X(kExecutionPlan, BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                          \
  X(kForward, BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                \
  X(kBackwardFilter, BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, 11) \
  X(kBackwardData, BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, 12)     \
  X(kOperationGraph, BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                        \
  X(kVariantPack, BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                             \
  X(kTensor, BACKEND_TENSOR_DESCRIPTOR, 17)                                        \
  X(kHandleType, TYPE_HANDLE, 0)                                                   \
  X(kDataType, TYPE_DATA_TYPE, 1)                                                  \
  X(kIntegerType, TYPE_INT64, 3)                                                   \
  X(kFloatType, TYPE_FLOAT, 4)                                                     \
  X(kDoubleType, TYPE_DOUBLE, 5)                                                   \
  X(kPointerType, TYPE_VOID_PTR, 6)                                                \
  X(kConvolutionModeType, TYPE_CONVOLUTION_MODE, 7)                                \
  X(kHeuristicModeType, TYPE_HEUR_MODE, 8)                                         \
  X(kNumericalNoteType, TYPE_NUMERICAL_NOTE, 11)                                   \
  X(kDescriptorType, TYPE_BACKEND_DESCRIPTOR, 15)                                  \
  X(kComputeType, ATTR_CONVOLUTION_COMP_TYPE, 100)                                 \
  X(kConvolutionMode, ATTR_CONVOLUTION_CONV_MODE, 101)                             \
  X(kDilations, ATTR_CONVOLUTION_DILATIONS, 102)                                   \
  X(kFilterStrides, ATTR_CONVOLUTION_FILTER_STRIDES, 103)                          \
  X(kPostPaddings, ATTR_CONVOLUTION_POST_PADDINGS, 104)                            \
  X(kPrePaddings, ATTR_CONVOLUTION_PRE_PADDINGS, 105)                              \
  X(kSpatialDims, ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                              \
  X(kHeuristicMode, ATTR_ENGINEHEUR_MODE, 200)                                     \
  X(kHeuristicGraph, ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                         \
  X(kHeuristicResults, ATTR_ENGINEHEUR_RESULTS, 202)                               \
  X(kConfigEngine, ATTR_ENGINECFG_ENGINE, 300)                                     \
  X(kPlanHandle, ATTR_EXECUTION_PLAN_HANDLE, 400)                                  \
  X(kPlanConfig, ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                           \
  X(kPlanWorkspace, ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                       \
  X(kForwardAlpha, ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                  \
  X(kForwardBeta, ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                    \
  X(kForwardConvolution, ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)        \
  X(kForwardW, ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                          \
  X(kForwardX, ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                          \
  X(kForwardY, ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                          \
  X(kDataAlpha, ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 706)                    \
  X(kDataBeta, ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 707)                      \
  X(kDataConvolution, ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 708)          \
  X(kDataW, ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, 709)                            \
  X(kDataX, ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710)                           \
  X(kDataY, ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 711)                           \
  X(kFilterAlpha, ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 712)                \
  X(kFilterBeta, ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 713)                  \
  X(kFilterConvolution, ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 714)      \
  X(kFilterW, ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715)                       \
  X(kFilterX, ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, 716)                        \
  X(kFilterY, ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 717)                       \
  X(kGraphHandle, ATTR_OPERATIONGRAPH_HANDLE, 800)                                 \
  X(kGraphOperations, ATTR_OPERATIONGRAPH_OPS, 801)                                \
  X(kTensorAlignment, ATTR_TENSOR_BYTE_ALIGNMENT, 900)                             \
  X(kTensorType, ATTR_TENSOR_DATA_TYPE, 901)                                       \
  X(kTensorDims, ATTR_TENSOR_DIMENSIONS, 902)                                      \
  X(kTensorStrides, ATTR_TENSOR_STRIDES, 903)                                      \
  X(kTensorId, ATTR_TENSOR_UNIQUE_ID, 906)                                         \
  X(kPackIds, ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                                  \
  X(kPackPointers, ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                          \
  X(kPackWorkspace, ATTR_VARIANT_PACK_WORKSPACE, 1003)                             \
  X(kNumericalNotes, ATTR_ENGINE_NUMERICAL_NOTE, 1303)                             \
  X(kFloat, DATA_FLOAT, 0)                                                         \
  X(kDouble, DATA_DOUBLE, 1)                                                       \
  X(kHalf, DATA_HALF, 2)                                                           \
  X(kBFloat, DATA_BFLOAT16, 9)                                                     \
  X(kCrossCorrelation, CROSS_CORRELATION, 1)                                       \
  X(kFallbackEngines, HEUR_MODE_FALLBACK, 2)                                       \
  X(kFastestEngines, HEUR_MODE_A, 3)                                               \
  X(kUsesTensorCores, NUMERICAL_NOTE_TENSOR_CORE, 0)                               \
  X(kNarrowsInputs, NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)                         \
  X(kNarrowsSums, NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2)                   \
  X(kIsNondeterministic, NUMERICAL_NOTE_NONDETERMINISTIC, 4)

namespace dnn {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here.
#define WEFT_DEFINE_CONSTANT(name, theirs, value) constexpr int name = value;
WEFT_CUDNN_CONSTANTS(WEFT_DEFINE_CONSTANT)
#undef WEFT_DEFINE_CONSTANT
}  // namespace dnn

}  // namespace weft::kernels::cuda
