// Finds the CUDA libraries at run time, and says what is missing if they are not there.
#pragma once

#include <string>
#include <string_view>

#include "kernels/cuda/cudnn_api.hpp"

namespace weft::kernels::cuda {

// 0 unless there is a driver, a device and NVRTC.
int device_count();

// Empty if there is a device to use.
const std::string& why_unavailable();

// Each throws if its library cannot be used. All but the first two are loaded on the first call.
const Driver& driver();
const Nvrtc& nvrtc();
const Cublas& cublas();
const CublasLt& cublas_lt();
const Cufft& cufft();
const Cusolver& cusolver();

// Null if there is no cuDNN 9, which weft can do without.
const Cudnn* cudnn();

// Throws unless the driver's `status` is success. `action` follows "cannot".
void check(Status status, std::string_view action);

}  // namespace weft::kernels::cuda
