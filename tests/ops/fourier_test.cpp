// The lengths, batches and threads that the op table's small samples leave out.
#include <gtest/gtest.h>

#include <numbers>

#include "weft/core.hpp"

namespace weft {
namespace {

// Along the last dim.
Tensor by_definition(const Tensor& signals) {
  const int64_t length = signals.size(-1);
  const Tensor steps = arange(length);
  const Tensor angles =
      steps.outer(steps).remainder(length).to(kFloat64) * (-2 * std::numbers::pi / static_cast<double>(length));
  return signals.to(kComplexDouble).matmul(polar(ones_like(angles), angles));
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  return ((actual - expected).abs().max() / expected.abs().max()).item<double>();
}

TEST(Fourier, EveryKindOfLengthMatchesTheDefinition) {
  manual_seed(1);
  for (const auto& [dtype, tolerance] : {std::pair(kFloat32, 2e-6), std::pair(kFloat64, 1e-14)}) {
    for (const int64_t length : {1, 2, 3, 4, 30, 97, 101, 206, 256}) {
      SCOPED_TRACE(str(dtype, ", ", length));
      const Tensor z = randn({7, length}, toComplexType(dtype));
      const Tensor x = real(z);
      EXPECT_LT(relative_error(fft_fft(z), by_definition(z)), tolerance);
      EXPECT_LT(relative_error(fft_ifft(fft_fft(z.t(), nullopt, 0), nullopt, 0), z.t()), tolerance);
      EXPECT_LT(relative_error(fft_rfft(x), by_definition(x).slice(1, 0, (length / 2) + 1)), tolerance);
      EXPECT_LT(relative_error(fft_irfft(fft_rfft(x), length), x), tolerance);
    }
  }
}

TEST(Fourier, ASignalGivesTheSameBitsInAnyBatchOnAnyThreads) {
  const Tensor x = randn({43, 1000});
  x[3].fill_(NAN);
  const Tensor all = fft_rfft(x);
  for (const int64_t row : {0, 2, 21, 42}) EXPECT_TRUE(all[row].equal(fft_rfft(x[row]))) << row;
}

TEST(Fourier, AnEmptyBatchHasAnEmptySpectrum) { EXPECT_EQ(fft_rfft(ones({0, 6})).abs().sum().item<float>(), 0); }

TEST(Fourier, TheInverseOfASpectrogramIsItsSignal) {
  const Tensor x = randn({2, 500}, kFloat64);
  const Tensor window = hann_window(40, kFloat64);
  for (const int64_t hop : {2, 7, 20}) {
    const Tensor spectra = x.stft(48, hop, 40, window, true, "reflect", false, true, true);
    EXPECT_LT(relative_error(spectra.istft(48, hop, 40, window, true, false, true, 500), x), 1e-12) << hop;
  }
}

}  // namespace
}  // namespace weft
