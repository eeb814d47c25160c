// Fourier transforms, and arithmetic on complex numbers. Each sample makes its complex numbers from two real inputs, so
// that its derivatives are checked too.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

Tensor parts(const Tensor& z) { return view_as_real(z.resolve_conj()).contiguous(); }
Tensor pairs(const Tensor& a, const Tensor& b) { return weft::complex(a, b); }
Tensor raised_window(const Tensor& a, int64_t length) { return hann_window(length, a.options()) + 0.25; }

Tensor spectrogram(const Tensor& a, int64_t hop, int64_t width) {
  return parts(stft(a, 8, hop, width, raised_window(a, width), true, "reflect", true, true, true));
}

void add_transforms(Table& table) {
  table.add("fft_fft", wide_floats())
      .sample(CALL(parts(fft_fft(pairs(a, b)))), {reals({5, 12}), reals({5, 12})})
      .also_on({reals({2, 1}), reals({2, 1})})
      .sample(CALL(parts(fft_ifft(a, 7, 0, "ortho"))), {reals({5, 3})})
      .sample(CALL(parts(fft_fftn(pairs(a, b), {2, -1}, {2, 0}, "forward"))), {reals({3, 2, 4}), reals({4})})
      .pin(CALL(parts(fft_fft(a))), {{1.0, 2.0, 3.0, 5.0}}, {{{11.0, 0.0}, {-2.0, 3.0}, {-3.0, 0.0}, {-2.0, -3.0}}})
      .rejects(CALL(fft_fft(a, 0)), {reals({4})})
      .rejects(CALL(fft_fft(a, 4, 0, "both")), {reals({4})})
      .rejects(CALL(fft_fft2(a)), {reals({4})})
      .does_not_fuse();
  table.add("fft_rfft", wide_floats())
      .sample(CALL(parts(fft_rfft(a))), {reals({5, 8})})
      .also_on({reals({2, 5})})
      .sample(CALL(parts(fft_rfft2(a))), {reals({2, 3, 6})})
      .sample(CALL(parts(fft_ihfft2(a))), {reals({3, 4})})
      .pin(CALL(parts(fft_rfft(a))), {{1.0, 2.0, 3.0, 5.0}}, {{{11.0, 0.0}, {-2.0, 3.0}, {-3.0, 0.0}}})
      .rejects(CALL(fft_rfft(pairs(a, a))), {reals({4})})
      .does_not_fuse();
  table.add("fft_irfft", wide_floats())
      .sample(CALL(fft_irfft(pairs(a, b)).contiguous()), {reals({5, 5}), reals({5, 5})})
      .sample(CALL(fft_irfft2(pairs(a, b), {3, 5}).contiguous()), {reals({2, 3, 4}), reals({3, 4})})
      .sample(CALL(fft_hfft(pairs(a, b), 6, 0).contiguous()), {reals({4, 2}), reals({4, 2})})
      .pin(CALL(fft_irfft(pairs(a, b))), {{11.0, -2.0, -3.0}, {9.0, 3.0, 9.0}}, {{1.0, 2.0, 3.0, 5.0}})
      .rejects(CALL(fft_irfft(a)), {reals({1})})
      .does_not_fuse();
  table.add("fft_fftshift", numbers())
      .sample(CALL(fft_fftshift(a).contiguous()), {reals({3, 4})})
      .gives({{0, 1, 2, -2, -1}}, {{-2, -1, 0, 1, 2}})
      .pin(CALL(fft_ifftshift(a)), {{-2, -1, 0, 1, 2}}, {{0, 1, 2, -2, -1}})
      .pin(CALL(fft_fftfreq(4, 0.5)), {}, {{0.0, 0.5, -1.0, -0.5}})
      .pin(CALL(fft_rfftfreq(5)), {}, {{0.0, 0.2, 0.4}})
      .fuses(1, 4);
  table.add("stft", wide_floats())
      .sample(CALL(spectrogram(a, 3, 5)), {reals({2, 17})})
      .pin(CALL(real(stft(a, 2, 1, 2, ones({2}, a.options()), false, "constant", false, true, true))),
           {{1.0, 2.0, 4.0}}, {{{3.0, 6.0}, {-1.0, -2.0}}})
      .rejects(CALL(spectrogram(a, 0, 5)), {reals({17})})
      .does_not_fuse();
  table.add("istft", wide_floats())
      .sample(CALL(istft(pairs(a, b), 8, 3, 7, raised_window(a, 7)).contiguous()), {reals({2, 5, 4}), reals({5, 4})})
      .pin(CALL(istft(pairs(a, a * 0), 2, 1, 2, ones({2}, a.options()), false, false, true)),
           {{{3.0, 6.0}, {-1.0, -2.0}}}, {{1.0, 2.0, 4.0}})
      .rejects(CALL(istft(pairs(a, a), 8, 2, 8, zeros({8}, a.options()))), {reals({5, 4})})
      .does_not_fuse();
}

void add_complex_arithmetic(Table& table) {
  table.add("view_as_complex", wide_floats())
      .sample(CALL(view_as_complex(a.contiguous().clone())), {reals({5, 19, 2})})
      .pin(CALL(imag(view_as_complex(a))), {{{1.0, 2.0}, {3.0, 4.0}}}, {{2.0, 4.0}})
      .rejects(CALL(view_as_complex(a)), {reals({2, 3})})
      .rejects(CALL(view_as_complex(a.t())), {reals({2, 2})})
      .fuses();
  table.add("conj_physical", with_complex({kFloat32}))
      .sample(ALL_FORMS(conj_physical, a * 1), {reals({5, 19})})
      .pin(CALL(parts(pairs(a, b).mH())), {{{1.0, 2.0}}, {{3.0, 4.0}}}, {{{{1.0, -3.0}}, {{2.0, -4.0}}}})
      .pin(CALL(isreal(pairs(a, b))), {{1.0, 2.0}, {0.0, 4.0}}, {{true, false}})
      .fuses();
  table.add("complex magnitude", wide_floats())
      .sample(CALL(pairs(a, b).abs()), {reals({5, 19}), reals({5, 19})})
      .gives({{3.0, 0.0, 3e30}, {-4.0, 0.0, 4e30}}, {{5.0, 0.0, 5e30}})
      .sample(CALL(parts(pairs(a, b).sgn())), {reals({7}), reals({7})})
      .fuses();
  table.add("complex functions", wide_floats())
      .sample(CALL(parts(pairs(a, b).exp())), {reals({5, 19}), reals({5, 19})})
      .sample(CALL(parts(pairs(a, b).log())), {reals({7}), positives({7})})
      .sample(CALL(parts(pairs(a, b).sqrt())), {reals({7}), positives({7})})
      .gives({{-4.0, -3.0, 0.0}, {0.0, -4.0, 0.0}}, {{{0.0, 2.0}, {1.0, -2.0}, {0.0, 0.0}}})
      .sample(CALL(parts(pairs(a, b).sin() + pairs(b, a).cos())), {reals({7}), reals({7})})
      .sample(CALL(parts(pairs(a, b).pow(-2) + pairs(a, b).pow(1.5))), {reals({7}), positives({7})})
      .fuses();
  table.add("complex matmul", wide_floats())
      .sample(CALL(parts(matmul(pairs(a, b), pairs(c, d)))),
              {reals({2, 3, 4}), reals({3, 4}), reals({4, 5}), reals({5})})
      .sample(CALL(parts(einsum("bix,iox->box", {pairs(a, b), pairs(c, d)}))),
              {reals({2, 3, 4}), reals({4}), reals({3, 2, 4}), reals({4})})
      .pin(CALL(parts(vdot(pairs(a, b), pairs(b, a)))), {{1.0, 2.0}, {3.0, 4.0}}, {{22.0, -20.0}})
      .does_not_fuse();
}

}  // namespace

Table fourier_rows() {
  Table table;
  add_transforms(table);
  add_complex_arithmetic(table);
  return table;
}

}  // namespace weft::op_table
