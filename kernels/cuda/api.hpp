// The parts of the CUDA driver, NVRTC, cuBLAS, cuBLASLt, cuFFT and cuSOLVER that weft calls. They are declared here, so
// that weft builds with no toolkit. tests/cuda/signatures.cpp checks them against the toolkit's headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::kernels::cuda {

using Address = uint64_t;  // In a device's memory.
using Status = int;        // Each library's own codes. 0 is success.

using ContextHandle = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using ExecutableHandle = struct OpaqueExecutable*;
using ProgramHandle = struct OpaqueProgram*;
using BlasHandle = struct OpaqueBlas*;
using BlasLtHandle = struct OpaqueBlasLt*;
using MatmulHandle = struct OpaqueMatmul*;
using LayoutHandle = struct OpaqueLayout*;
using PreferenceHandle = struct OpaquePreference*;
using SolverHandle = struct OpaqueSolver*;
using FftPlanHandle = int;

constexpr Status kOutOfMemory = 2;
constexpr Status kStubLibrary = 34;
constexpr Status kNoDevice = 100;
constexpr Status kNotReady = 600;

constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kPointerDevice = 9;
constexpr unsigned kBlockingStream = 0;
constexpr unsigned kNonBlockingStream = 1;
constexpr unsigned kTimedEvent = 0;
constexpr unsigned kUntimedEvent = 2;
constexpr int kThreadLocalCapture = 1;

constexpr int kAsStored = 0;
constexpr int kTransposed = 1;
constexpr int kLowerTriangle = 0;
constexpr int kUpperTriangle = 1;
constexpr int kOnTheLeft = 0;
constexpr int kStoredDiagonal = 0;
constexpr int kUnitDiagonal = 1;
constexpr int kValuesAlone = 0;
constexpr int kWithVectors = 1;

// cuFFT's kinds of plan, for float32. Those for float64 have the next bit too.
constexpr int kComplexToComplex = 0x29;
constexpr int kRealToComplex = 0x2a;
constexpr int kComplexToReal = 0x2c;
constexpr int kDoublePlan = 0x40;
constexpr int kForwardFft = -1;
constexpr int kInverseFft = 1;

// cuBLASLt's types of element and of arithmetic, and the attributes of a matmul, a layout and a preference.
namespace lt {
constexpr int kFloat = 0;
constexpr int kDouble = 1;
constexpr int kHalf = 2;
constexpr int kBFloat = 14;
constexpr int kFloatMath = 68;
constexpr int kDoubleMath = 70;
constexpr int kTf32Math = 77;

constexpr int kLeftOrder = 3;
constexpr int kRightOrder = 4;
constexpr int kEpilogue = 7;
constexpr int kBias = 8;
constexpr uint32_t kAddsBias = 4;

constexpr int kBatchCount = 5;
constexpr int kBatchStride = 6;

constexpr int kMostWorkspace = 1;
constexpr int kReductionSchemes = 3;
constexpr uint32_t kReducesInComputeType = 2;
constexpr int kFirstAlignment = 5;  // Those of A, B, C and D follow one another.

struct Algorithm {
  std::array<uint64_t, 8> words;
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace_bytes;
  Status status;
  float waves;
  std::array<int, 4> reserved;
};
}  // namespace lt

template <class T>
using TrsmSignature = Status(BlasHandle, int, int, int, int, int, int, const T*, const T*, int, T*, int);

// Each row is X(weft's name, the library's symbol, the signature).
#define WEFT_CUDA_DRIVER_FUNCTIONS(X)                                                                                  \
  X(init, cuInit, Status(unsigned))                                                                                    \
  X(version, cuDriverGetVersion, Status(int*))                                                                         \
  X(error_string, cuGetErrorString, Status(Status, const char**))                                                      \
  X(device_count, cuDeviceGetCount, Status(int*))                                                                      \
  X(device, cuDeviceGet, Status(int*, int))                                                                            \
  X(device_attribute, cuDeviceGetAttribute, Status(int*, int, int))                                                    \
  X(device_name, cuDeviceGetName, Status(char*, int, int))                                                             \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, Status(ContextHandle*, int))                                     \
  X(push_context, cuCtxPushCurrent_v2, Status(ContextHandle))                                                          \
  X(pop_context, cuCtxPopCurrent_v2, Status(ContextHandle*))                                                           \
  X(allocate, cuMemAlloc_v2, Status(Address*, size_t))                                                                 \
  X(free, cuMemFree_v2, Status(Address))                                                                               \
  X(allocate_pinned, cuMemHostAlloc, Status(void**, size_t, unsigned))                                                 \
  X(pointer_attribute, cuPointerGetAttribute, Status(void*, int, Address))                                             \
  X(copy_to_device, cuMemcpyHtoDAsync_v2, Status(Address, const void*, size_t, StreamHandle))                          \
  X(copy_to_host, cuMemcpyDtoHAsync_v2, Status(void*, Address, size_t, StreamHandle))                                  \
  X(copy_on_device, cuMemcpyDtoDAsync_v2, Status(Address, Address, size_t, StreamHandle))                              \
  X(copy_between, cuMemcpyPeerAsync, Status(Address, ContextHandle, Address, ContextHandle, size_t, StreamHandle))     \
  X(fill, cuMemsetD8Async, Status(Address, unsigned char, size_t, StreamHandle))                                       \
  X(create_stream, cuStreamCreate, Status(StreamHandle*, unsigned))                                                    \
  X(make_stream_wait, cuStreamWaitEvent, Status(StreamHandle, EventHandle, unsigned))                                  \
  X(create_event, cuEventCreate, Status(EventHandle*, unsigned))                                                       \
  X(record_event, cuEventRecord, Status(EventHandle, StreamHandle))                                                    \
  X(query_event, cuEventQuery, Status(EventHandle))                                                                    \
  X(wait_for_event, cuEventSynchronize, Status(EventHandle))                                                           \
  X(time_between, cuEventElapsedTime, Status(float*, EventHandle, EventHandle))                                        \
  X(load_module, cuModuleLoadData, Status(ModuleHandle*, const void*))                                                 \
  X(unload_module, cuModuleUnload, Status(ModuleHandle))                                                               \
  X(find_function, cuModuleGetFunction, Status(FunctionHandle*, ModuleHandle, const char*))                            \
  X(launch, cuLaunchKernel,                                                                                            \
    Status(FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle, void**, \
           void**))                                                                                                    \
  X(begin_capture, cuStreamBeginCapture_v2, Status(StreamHandle, int))                                                 \
  X(end_capture, cuStreamEndCapture, Status(StreamHandle, GraphHandle*))                                               \
  X(instantiate, cuGraphInstantiateWithFlags, Status(ExecutableHandle*, GraphHandle, unsigned long long))              \
  X(launch_graph, cuGraphLaunch, Status(ExecutableHandle, StreamHandle))                                               \
  X(destroy_graph, cuGraphDestroy, Status(GraphHandle))                                                                \
  X(destroy_executable, cuGraphExecDestroy, Status(ExecutableHandle))

#define WEFT_NVRTC_FUNCTIONS(X)                                                                    \
  X(version, nvrtcVersion, Status(int*, int*))                                                     \
  X(error_string, nvrtcGetErrorString, const char*(Status))                                        \
  X(architecture_count, nvrtcGetNumSupportedArchs, Status(int*))                                   \
  X(architectures, nvrtcGetSupportedArchs, Status(int*))                                           \
  X(create, nvrtcCreateProgram,                                                                    \
    Status(ProgramHandle*, const char*, const char*, int, const char* const*, const char* const*)) \
  X(compile, nvrtcCompileProgram, Status(ProgramHandle, int, const char* const*))                  \
  X(log_size, nvrtcGetProgramLogSize, Status(ProgramHandle, size_t*))                              \
  X(log, nvrtcGetProgramLog, Status(ProgramHandle, char*))                                         \
  X(cubin_size, nvrtcGetCUBINSize, Status(ProgramHandle, size_t*))                                 \
  X(cubin, nvrtcGetCUBIN, Status(ProgramHandle, char*))                                            \
  X(ptx_size, nvrtcGetPTXSize, Status(ProgramHandle, size_t*))                                     \
  X(ptx, nvrtcGetPTX, Status(ProgramHandle, char*))                                                \
  X(destroy, nvrtcDestroyProgram, Status(ProgramHandle*))

#define WEFT_CUBLAS_FUNCTIONS(X)                                      \
  X(create, cublasCreate_v2, Status(BlasHandle*))                     \
  X(error_string, cublasGetStatusString, const char*(Status))         \
  X(set_stream, cublasSetStream_v2, Status(BlasHandle, StreamHandle)) \
  X(float_trsm, cublasStrsm_v2, TrsmSignature<float>)                 \
  X(double_trsm, cublasDtrsm_v2, TrsmSignature<double>)

#define WEFT_CUBLASLT_FUNCTIONS(X)                                                                                     \
  X(create, cublasLtCreate, Status(BlasLtHandle*))                                                                     \
  X(error_string, cublasLtGetStatusString, const char*(Status))                                                        \
  X(create_matmul, cublasLtMatmulDescCreate, Status(MatmulHandle*, int, int))                                          \
  X(set_in_matmul, cublasLtMatmulDescSetAttribute, Status(MatmulHandle, int, const void*, size_t))                     \
  X(destroy_matmul, cublasLtMatmulDescDestroy, Status(MatmulHandle))                                                   \
  X(create_layout, cublasLtMatrixLayoutCreate, Status(LayoutHandle*, int, uint64_t, uint64_t, int64_t))                \
  X(set_in_layout, cublasLtMatrixLayoutSetAttribute, Status(LayoutHandle, int, const void*, size_t))                   \
  X(destroy_layout, cublasLtMatrixLayoutDestroy, Status(LayoutHandle))                                                 \
  X(create_preference, cublasLtMatmulPreferenceCreate, Status(PreferenceHandle*))                                      \
  X(set_in_preference, cublasLtMatmulPreferenceSetAttribute, Status(PreferenceHandle, int, const void*, size_t))       \
  X(destroy_preference, cublasLtMatmulPreferenceDestroy, Status(PreferenceHandle))                                     \
  X(choose_algorithms, cublasLtMatmulAlgoGetHeuristic,                                                                 \
    Status(BlasLtHandle, MatmulHandle, LayoutHandle, LayoutHandle, LayoutHandle, LayoutHandle, PreferenceHandle, int,  \
           lt::Heuristic*, int*))                                                                                      \
  X(multiply, cublasLtMatmul,                                                                                          \
    Status(BlasLtHandle, MatmulHandle, const void*, const void*, LayoutHandle, const void*, LayoutHandle, const void*, \
           const void*, LayoutHandle, void*, LayoutHandle, const lt::Algorithm*, void*, size_t, StreamHandle))

#define WEFT_CUFFT_FUNCTIONS(X)                                                                                     \
  X(create, cufftCreate, Status(FftPlanHandle*))                                                                    \
  X(set_auto_allocation, cufftSetAutoAllocation, Status(FftPlanHandle, int))                                        \
  X(make_plan, cufftMakePlanMany64,                                                                                 \
    Status(FftPlanHandle, int, long long*, long long*, long long, long long, long long*, long long, long long, int, \
           long long, size_t*))                                                                                     \
  X(set_stream, cufftSetStream, Status(FftPlanHandle, StreamHandle))                                                \
  X(set_work_area, cufftSetWorkArea, Status(FftPlanHandle, void*))                                                  \
  X(execute, cufftXtExec, Status(FftPlanHandle, void*, void*, int))                                                 \
  X(destroy, cufftDestroy, Status(FftPlanHandle))

// The routines for elements of type T, whose letter in LAPACK's names is L. Each `_size` gives a workspace's length.
// NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type.
#define WEFT_CUSOLVER_ROUTINES(X, T, L)                                                                             \
  X(T##_getrf_size, cusolverDn##L##getrf_bufferSize, Status(SolverHandle, int, int, T*, int, int*))                 \
  X(T##_getrf, cusolverDn##L##getrf, Status(SolverHandle, int, int, T*, int, T*, int*, int*))                       \
  X(T##_getrs, cusolverDn##L##getrs, Status(SolverHandle, int, int, int, const T*, int, const int*, T*, int, int*)) \
  X(T##_potrf_size, cusolverDn##L##potrf_bufferSize, Status(SolverHandle, int, int, T*, int, int*))                 \
  X(T##_potrf, cusolverDn##L##potrf, Status(SolverHandle, int, int, T*, int, T*, int, int*))                        \
  X(T##_geqrf_size, cusolverDn##L##geqrf_bufferSize, Status(SolverHandle, int, int, T*, int, int*))                 \
  X(T##_geqrf, cusolverDn##L##geqrf, Status(SolverHandle, int, int, T*, int, T*, T*, int, int*))                    \
  X(T##_orgqr_size, cusolverDn##L##orgqr_bufferSize,                                                                \
    Status(SolverHandle, int, int, int, const T*, int, const T*, int*))                                             \
  X(T##_orgqr, cusolverDn##L##orgqr, Status(SolverHandle, int, int, int, T*, int, const T*, T*, int, int*))         \
  X(T##_gesvd_size, cusolverDn##L##gesvd_bufferSize, Status(SolverHandle, int, int, int*))                          \
  X(T##_gesvd, cusolverDn##L##gesvd,                                                                                \
    Status(SolverHandle, signed char, signed char, int, int, T*, int, T*, T*, int, T*, int, T*, int, T*, int*))     \
  X(T##_syevd_size, cusolverDn##L##syevd_bufferSize,                                                                \
    Status(SolverHandle, int, int, int, const T*, int, const T*, int*))                                             \
  X(T##_syevd, cusolverDn##L##syevd, Status(SolverHandle, int, int, int, T*, int, T*, T*, int, int*))
// NOLINTEND(bugprone-macro-parentheses)

#define WEFT_CUSOLVER_FUNCTIONS(X)                                       \
  X(create, cusolverDnCreate, Status(SolverHandle*))                     \
  X(set_stream, cusolverDnSetStream, Status(SolverHandle, StreamHandle)) \
  WEFT_CUSOLVER_ROUTINES(X, float, S)                                    \
  WEFT_CUSOLVER_ROUTINES(X, double, D)

template <class Signature>
using Pointer = Signature*;

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here.
#define WEFT_DECLARE_FUNCTION(name, symbol, signature) Pointer<signature> name = nullptr;

struct Driver {
  WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

struct Nvrtc {
  WEFT_NVRTC_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

struct Cublas {
  WEFT_CUBLAS_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

struct CublasLt {
  WEFT_CUBLASLT_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

struct Cufft {
  WEFT_CUFFT_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

struct Cusolver {
  WEFT_CUSOLVER_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

}  // namespace weft::kernels::cuda
