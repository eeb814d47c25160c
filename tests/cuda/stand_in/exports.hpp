// Declares the functions that weft looks for, so that each definition must have the signature that weft calls it by.
#pragma once

#include <type_traits>

#include "tests/cuda/stand_in/state.hpp"

// NOLINTNEXTLINE(google-build-using-namespace): the signatures are written in that namespace's names.
using namespace weft::kernels::cuda;

// NOLINTNEXTLINE(bugprone-macro-parentheses): `symbol` is declared here.
#define STAND_IN_DECLARE(name, symbol, signature) std::type_identity_t<signature> symbol;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
WEFT_CUDA_DRIVER_FUNCTIONS(STAND_IN_DECLARE)
WEFT_NVRTC_FUNCTIONS(STAND_IN_DECLARE)
WEFT_CUBLAS_FUNCTIONS(STAND_IN_DECLARE)
}
// NOLINTEND(readability-identifier-naming)
