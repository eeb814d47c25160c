// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Fourier transforms of float32, float64 and complex tensors. A signal is first cut or padded to its size, and -1
// keeps its own. `norm` names the direction that is scaled: "backward", "forward" or "ortho" for both ----

// Along one dim, along two, and along any number.
#define WEFT_FFT_OPS(name)                                                                                         \
  WEFT_OP(Tensor, name, (function, out), (const Tensor&, input), (const optional<SymInt>&, size, nullopt),         \
          (int64_t, dim, -1), (optional<std::string_view>, norm, nullopt))                                         \
  WEFT_OP(Tensor, name##2, (function, out), (const Tensor&, input), (OptionalIntArrayRef, sizes, nullopt),         \
          (IntArrayRef, dims, detail::kLastTwoDims), (optional<std::string_view>, norm, nullopt))                  \
  WEFT_OP(Tensor, name##n, (function, out), (const Tensor&, input), (OptionalIntArrayRef, sizes, nullopt),         \
          (OptionalIntArrayRef, dims, nullopt), (optional<std::string_view>, norm, nullopt))
WEFT_FFT_OPS(fft_fft)
WEFT_FFT_OPS(fft_ifft)
WEFT_FFT_OPS(fft_rfft)
WEFT_FFT_OPS(fft_irfft)
WEFT_FFT_OPS(fft_hfft)
WEFT_FFT_OPS(fft_ihfft)
#undef WEFT_FFT_OPS

/// The frequency of each number of a spectrum, for samples that are `spacing` apart.
WEFT_OP(Tensor, fft_fftfreq, (function), (int64_t, size), (double, spacing, 1), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, fft_rfftfreq, (function), (int64_t, size), (double, spacing, 1), (const TensorOptions&, options, {}))
/// Moves the frequency 0 to the middle, and back.
WEFT_OP(Tensor, fft_fftshift, (function), (const Tensor&, input), (OptionalIntArrayRef, dims, nullopt))
WEFT_OP(Tensor, fft_ifftshift, (function), (const Tensor&, input), (OptionalIntArrayRef, dims, nullopt))

// ---- The short-time transform, from [batch, time] to [batch, frequency, frame], and back. The batch is optional ----

WEFT_OP(Tensor, stft, (function, method), (const Tensor&, input), (int64_t, n_fft),
        (optional<int64_t>, hop_length, nullopt), (optional<int64_t>, win_length, nullopt),
        (const optional<Tensor>&, window, nullopt), (bool, center, true), (std::string_view, pad_mode, "reflect"),
        (bool, normalized, false), (optional<bool>, onesided, nullopt), (optional<bool>, return_complex, nullopt),
        (optional<bool>, align_to_window, nullopt))
/// The older form, which never centres.
WEFT_OP(Tensor, stft, (function, method), (const Tensor&, input), (int64_t, n_fft), (optional<int64_t>, hop_length),
        (optional<int64_t>, win_length), (const optional<Tensor>&, window), (bool, normalized),
        (optional<bool>, onesided, nullopt), (optional<bool>, return_complex, nullopt),
        (optional<bool>, align_to_window, nullopt))
/// It checks at the call that the windows cover the signal.
WEFT_OP(Tensor, istft, (function, method), (const Tensor&, input), (int64_t, n_fft),
        (optional<int64_t>, hop_length, nullopt), (optional<int64_t>, win_length, nullopt),
        (const optional<Tensor>&, window, nullopt), (bool, center, true), (bool, normalized, false),
        (optional<bool>, onesided, nullopt), (optional<int64_t>, length, nullopt), (bool, return_complex, false))

// clang-format on
#endif
