// LAPACK's routines on a GPU, through cuSOLVER.
#pragma once

#include <memory>

#include "kernels/lapack.hpp"

namespace weft::kernels::cuda {

// It holds the device's stream while it lives, and only queues work there.
template <class T>
std::unique_ptr<Lapack<T>> device_lapack(int device);

}  // namespace weft::kernels::cuda
