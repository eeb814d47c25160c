// Fourier transforms on a GPU, through cuFFT.
#pragma once

#include <span>

#include "kernels/fft.hpp"

namespace weft::kernels::cuda {

// It queues the work on the device's stream. `shape.inner` is 1. In a spectrum that becomes a real signal, the first
// number must be real, and so must the last if the length is even.
void fft(int device, const FftShape& shape, std::span<const std::byte> source, std::byte* target);

}  // namespace weft::kernels::cuda
