// Checks weft's own declarations of the CUDA libraries against the toolkit's headers, where those exist.
#if __has_include(<cublas_v2.h>) && __has_include(<cufftXt.h>) && __has_include(<cusolverDn.h>) && __has_include(<nvrtc.h>)

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

#include <type_traits>

#include "kernels/cuda/cudnn_api.hpp"

namespace weft::kernels::cuda {
namespace {

// The toolkit's type, with weft's in place of each handle, and int in place of each enum.
template <class T>
struct Ours {
  using Type = T;
};

template <class T>
using OursFor = typename Ours<T>::Type;

template <class T>
  requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct Ours<T> {
  using Type = int;
};

template <class T>
struct Ours<T*> {
  using Type = OursFor<T>*;
};

template <class T>
struct Ours<const T*> {
  using Type = const OursFor<T>*;
};

template <class Result, class... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = OursFor<Result>(OursFor<Parameters>...);
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define WEFT_OURS_FOR(theirs, ours) \
  template <>                       \
  struct Ours<theirs> {             \
    using Type = ours;              \
  };
// NOLINTEND(bugprone-macro-parentheses)

WEFT_OURS_FOR(CUcontext, ContextHandle)
WEFT_OURS_FOR(CUstream, StreamHandle)
WEFT_OURS_FOR(CUevent, EventHandle)
WEFT_OURS_FOR(CUmodule, ModuleHandle)
WEFT_OURS_FOR(CUfunction, FunctionHandle)
WEFT_OURS_FOR(CUgraph, GraphHandle)
WEFT_OURS_FOR(CUgraphExec, ExecutableHandle)
WEFT_OURS_FOR(nvrtcProgram, ProgramHandle)
WEFT_OURS_FOR(cublasHandle_t, BlasHandle)
WEFT_OURS_FOR(cublasLtHandle_t, BlasLtHandle)
WEFT_OURS_FOR(cublasLtMatmulDesc_t, MatmulHandle)
WEFT_OURS_FOR(cublasLtMatrixLayout_t, LayoutHandle)
WEFT_OURS_FOR(cublasLtMatmulPreference_t, PreferenceHandle)
WEFT_OURS_FOR(cublasLtMatmulAlgo_t, lt::Algorithm)
WEFT_OURS_FOR(cublasLtMatmulHeuristicResult_t, lt::Heuristic)
static_assert(sizeof(cublasLtMatmulAlgo_t) == sizeof(lt::Algorithm));
static_assert(sizeof(cublasLtMatmulHeuristicResult_t) == sizeof(lt::Heuristic));
WEFT_OURS_FOR(cusolverDnHandle_t, SolverHandle)
WEFT_OURS_FOR(CUdeviceptr, Address)
static_assert(sizeof(CUdeviceptr) == sizeof(Address));

// NOLINTBEGIN(bugprone-macro-parentheses): `signature` is a type.
#define WEFT_CHECK_SIGNATURE(name, symbol, signature) \
  static_assert(std::is_same_v<OursFor<decltype(symbol)>, OursFor<signature>>, #symbol);
// NOLINTEND(bugprone-macro-parentheses)

WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_CHECK_SIGNATURE)
WEFT_NVRTC_FUNCTIONS(WEFT_CHECK_SIGNATURE)
WEFT_CUBLAS_FUNCTIONS(WEFT_CHECK_SIGNATURE)
WEFT_CUBLASLT_FUNCTIONS(WEFT_CHECK_SIGNATURE)
WEFT_CUFFT_FUNCTIONS(WEFT_CHECK_SIGNATURE)
WEFT_CUSOLVER_FUNCTIONS(WEFT_CHECK_SIGNATURE)

#if __has_include(<cudnn.h>)
WEFT_OURS_FOR(cudnnHandle_t, CudnnHandle)
WEFT_CUDNN_FUNCTIONS(WEFT_CHECK_SIGNATURE)
#define WEFT_CHECK_CONSTANT(name, theirs, value) static_assert(dnn::name == CUDNN_##theirs);
WEFT_CUDNN_CONSTANTS(WEFT_CHECK_CONSTANT)
#endif

static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY && kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(kNoDevice == CUDA_ERROR_NO_DEVICE && kNotReady == CUDA_ERROR_NOT_READY);
static_assert(kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kPointerDevice == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(kBlockingStream == CU_STREAM_DEFAULT && kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kTimedEvent == CU_EVENT_DEFAULT && kUntimedEvent == CU_EVENT_DISABLE_TIMING);
static_assert(kThreadLocalCapture == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(lt::kFloat == CUDA_R_32F && lt::kDouble == CUDA_R_64F && lt::kHalf == CUDA_R_16F &&
              lt::kBFloat == CUDA_R_16BF);
static_assert(lt::kFloatMath == CUBLAS_COMPUTE_32F && lt::kDoubleMath == CUBLAS_COMPUTE_64F);
static_assert(lt::kTf32Math == CUBLAS_COMPUTE_32F_FAST_TF32 && lt::kAddsBias == CUBLASLT_EPILOGUE_BIAS);
static_assert(lt::kLeftOrder == CUBLASLT_MATMUL_DESC_TRANSA && lt::kRightOrder == CUBLASLT_MATMUL_DESC_TRANSB);
static_assert(lt::kEpilogue == CUBLASLT_MATMUL_DESC_EPILOGUE && lt::kBias == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
static_assert(lt::kBatchCount == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
static_assert(lt::kBatchStride == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
static_assert(lt::kMostWorkspace == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
static_assert(lt::kReductionSchemes == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
static_assert(lt::kReducesInComputeType == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
static_assert(lt::kFirstAlignment == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
static_assert(lt::kFirstAlignment + 3 == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
static_assert(kAsStored == CUBLAS_OP_N && kTransposed == CUBLAS_OP_T && kOnTheLeft == CUBLAS_SIDE_LEFT);
static_assert(kLowerTriangle == CUBLAS_FILL_MODE_LOWER && kUpperTriangle == CUBLAS_FILL_MODE_UPPER);
static_assert(kStoredDiagonal == CUBLAS_DIAG_NON_UNIT && kUnitDiagonal == CUBLAS_DIAG_UNIT);
static_assert(kValuesAlone == CUSOLVER_EIG_MODE_NOVECTOR && kWithVectors == CUSOLVER_EIG_MODE_VECTOR);
static_assert(kComplexToComplex == CUFFT_C2C && (kComplexToComplex | kDoublePlan) == CUFFT_Z2Z);
static_assert(kRealToComplex == CUFFT_R2C && (kRealToComplex | kDoublePlan) == CUFFT_D2Z);
static_assert(kComplexToReal == CUFFT_C2R && (kComplexToReal | kDoublePlan) == CUFFT_Z2D);
static_assert(kForwardFft - CUFFT_FORWARD == 0 && kInverseFft - CUFFT_INVERSE == 0);

}  // namespace
}  // namespace weft::kernels::cuda

#endif
