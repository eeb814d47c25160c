// The short-time Fourier transform and its inverse.
#include "ops/fourier/transform.hpp"

namespace weft {
namespace {

struct Framing {
  Framing(const char* op, const Tensor& input, int64_t n_fft, optional<int64_t> hop_length,
          optional<int64_t> win_length, const optional<Tensor>& given)
      : hop(hop_length.value_or(n_fft / 4)), width(win_length.value_or(n_fft)) {
    WEFT_CHECK(hop > 0 && width > 0 && width <= n_fft, op,
               ": needs 0 < hop_length and 0 < win_length <= n_fft, but they are ", hop, ", ", width, " and ", n_fft);
    window = runtime::is_given(given) ? *given : input.new_ones({width}, toRealValueType(input.dtype()));
    WEFT_CHECK(window.sizes() == IntArrayRef(width), op, ": the window must have shape [", width, "], but it has ",
               window.sizes());
    runtime::check_same_device(op, input, window);
    margin = (n_fft - width) / 2;
    window = weft::constant_pad_nd(window, {margin, n_fft - width - margin});
  }

  int64_t hop;
  int64_t width;
  int64_t margin = 0;  // The zeros before the window.
  Tensor window;       // Padded to a whole frame.
};

// Sums frames of [..., count, size] that begin `hop` apart. It adds one shifted copy for each hop in a frame, which
// fuses where a scatter would not.
Tensor overlap_add(const Tensor& frames, int64_t hop) {
  const int64_t size = frames.size(-1);
  const int64_t hops = (size + hop - 1) / hop;
  const int64_t length = size + (hop * (frames.size(-2) - 1));
  constexpr int64_t kMostCopies = 16;
  if (hops > kMostCopies) {
    const Tensor places = weft::arange(length, frames.options().dtype(kInt64)).unfold(0, size, hop).flatten();
    const Tensor flat = frames.flatten(-2);
    Ints shape = trace::to_ints(flat.sizes());
    shape.back() = length;
    return flat.new_zeros(shape).index_add(-1, places, flat);
  }
  const Tensor pieces = weft::constant_pad_nd(frames, {0, (hops * hop) - size}).unflatten(-1, {hops, hop});
  Tensor sum;
  for (int64_t at = 0; at < hops; ++at) {
    const Tensor shifted = weft::constant_pad_nd(pieces.select(-2, at), {0, 0, at, hops - 1 - at});
    sum = sum.defined() ? sum + shifted : shifted;
  }
  return sum.flatten(-2).slice(-1, 0, length);
}

}  // namespace

Tensor native::stft(const Tensor& input, int64_t n_fft, optional<int64_t> hop_length, optional<int64_t> win_length,
                    const optional<Tensor>& window, bool center, std::string_view pad_mode, bool normalized,
                    optional<bool> onesided, optional<bool> return_complex, optional<bool> align_to_window) {
  WEFT_CHECK((input.dim() == 1 || input.dim() == 2) && isDifferentiableType(input.dtype()),
             "stft: needs floating or complex signals in 1 or 2 dims, but got ", dtype_name(input.dtype()),
             input.sizes());
  WEFT_CHECK(!center || !align_to_window, "stft: align_to_window is for frames that are not centred");
  const Framing framing("stft", input, n_fft, hop_length, win_length, window);
  const bool is_complex = input.is_complex() || framing.window.is_complex();
  WEFT_CHECK(return_complex || is_complex, "stft: a real signal needs return_complex");
  WEFT_CHECK(!is_complex || onesided != true, "stft: a complex signal has no one-sided spectrum");

  Tensor signal = input;
  if (center) signal = weft::pad(input.unsqueeze(0), {n_fft / 2, n_fft / 2}, pad_mode).squeeze(0);
  if (align_to_window == true)
    signal = weft::constant_pad_nd(input, {framing.margin, n_fft - framing.width - framing.margin});
  WEFT_CHECK(n_fft <= signal.size(-1), "stft: n_fft is ", n_fft, ", but the signal has only ", signal.size(-1),
             " samples");
  const Tensor frames = signal.unfold(-1, n_fft, framing.hop) * framing.window;
  const char* const norm = normalized ? "ortho" : "backward";
  const Tensor spectra = onesided.value_or(!is_complex) ? weft::fft_rfft(frames, nullopt, -1, norm)
                                                        : weft::fft_fft(frames, nullopt, -1, norm);
  return return_complex.value_or(true) ? spectra.mT() : weft::view_as_real(spectra.mT());
}

Tensor native::stft(const Tensor& input, int64_t n_fft, optional<int64_t> hop_length, optional<int64_t> win_length,
                    const optional<Tensor>& window, bool normalized, optional<bool> onesided,
                    optional<bool> return_complex, optional<bool> align_to_window) {
  return input.stft(n_fft, hop_length, win_length, window, /*center=*/false, "constant", normalized, onesided,
                    return_complex, align_to_window);
}

Tensor native::istft(const Tensor& input, int64_t n_fft, optional<int64_t> hop_length, optional<int64_t> win_length,
                     const optional<Tensor>& window, bool center, bool normalized, optional<bool> onesided,
                     optional<int64_t> length, bool return_complex) {
  WEFT_CHECK((input.dim() == 2 || input.dim() == 3) && input.is_complex() && input.numel() > 0,
             "istft: needs complex spectra in 2 or 3 dims, but got ", dtype_name(input.dtype()), input.sizes());
  const Framing framing("istft", input, n_fft, hop_length, win_length, window);
  const bool is_half = onesided.value_or(input.size(-2) != n_fft);
  WEFT_CHECK(input.size(-2) == (is_half ? (n_fft / 2) + 1 : n_fft), "istft: ", input.size(-2),
             " frequencies do not suit an n_fft of ", n_fft);
  WEFT_CHECK(return_complex ? !is_half : !framing.window.is_complex(),
             "istft: a complex signal needs both sides of its spectrum, and return_complex");
  WEFT_CHECK(framing.hop <= framing.width && length.value_or(1) > 0,
             "istft: needs hop_length <= win_length, and a positive length");

  const char* const norm = normalized ? "ortho" : "backward";
  const Tensor frames =
      return_complex ? weft::fft_ifft(input.mT(), n_fft, -1, norm) : weft::fft_irfft(input.mT(), n_fft, -1, norm);
  const int64_t start = center ? n_fft / 2 : 0;
  const int64_t end = length ? start + *length : n_fft + (framing.hop * (input.size(-1) - 1)) - start;
  const Tensor envelope =
      overlap_add(framing.window.square().expand({input.size(-1), n_fft}), framing.hop).slice(-1, start, end);
  constexpr double kLeastCover = 1e-11;
  WEFT_CHECK(!(envelope.abs() < kLeastCover).any().item<bool>(),
             "istft: the windows leave a part of the signal uncovered");
  const Tensor signal = overlap_add(frames * framing.window, framing.hop).slice(-1, start, end) / envelope;
  return weft::constant_pad_nd(signal, {0, end - start - signal.size(-1)});
}

}  // namespace weft
