// Declares the functions that weft looks for, so that each definition must have the signature that weft calls it by.
#pragma once

#include <type_traits>

#include "tests/cuda/mock/state.hpp"

// NOLINTNEXTLINE(google-build-using-namespace): the signatures are written in that namespace's names.
using namespace weft::kernels::cuda;

// NOLINTNEXTLINE(bugprone-macro-parentheses): `symbol` is declared here.
#define MOCK_CUDA_DECLARE(name, symbol, signature) std::type_identity_t<signature> symbol;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
WEFT_CUDA_DRIVER_FUNCTIONS(MOCK_CUDA_DECLARE)
WEFT_NVRTC_FUNCTIONS(MOCK_CUDA_DECLARE)
WEFT_CUBLAS_FUNCTIONS(MOCK_CUDA_DECLARE)
WEFT_CUBLASLT_FUNCTIONS(MOCK_CUDA_DECLARE)
WEFT_CUDNN_FUNCTIONS(MOCK_CUDA_DECLARE)
WEFT_CUFFT_FUNCTIONS(MOCK_CUDA_DECLARE)
WEFT_CUSOLVER_FUNCTIONS(MOCK_CUDA_DECLARE)
}
// NOLINTEND(readability-identifier-naming)
