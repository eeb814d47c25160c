// Finds the CUDA libraries at run time, and says what is missing if they are not there.
#pragma once

#include <string>
#include <string_view>

#include "kernels/cuda/api.hpp"

namespace weft::kernels::cuda {

// 0 unless there is a driver, a device and NVRTC.
int device_count();

// Empty if there is a device to use.
const std::string& why_unavailable();

// Each throws if its library cannot be used. The last three are loaded on the first call.
const Driver& driver();
const Nvrtc& nvrtc();
const Cublas& cublas();
const Cufft& cufft();
const Cusolver& cusolver();

// Throws unless the driver's `status` is success. `action` follows "cannot".
void check(Status status, std::string_view action);

}  // namespace weft::kernels::cuda
